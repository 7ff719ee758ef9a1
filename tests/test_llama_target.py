"""The shipped llama-server target, against the answers that the server gives in router mode."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.cli import ROOT, command, write_json

MODELS = ("big", "small")


@pytest.fixture
def evaluate(stack):
    def refuse(request):
        request.answer({"error": {"code": 400, "message": "no such model"}}, 400)

    def describe(request):
        [model] = parse_qs(urlsplit(request.path).query).get("model", [""])
        if not model:
            return {"role": "router", "model_alias": "llama-server", "model_path": "none"}
        return {"model_alias": model, "model_path": f"/models/{model}.gguf"} if model in MODELS else refuse(request)

    def complete(request):
        model = json.loads(request.body).get("model")
        stack.heard.append(model)
        answer = {"choices": [{"message": {"content": '{"intent": "chat"}'}, "finish_reason": "stop"}]}
        return answer if model in MODELS else refuse(request)

    stack.routes = {"/props": describe, "/v1/chat/completions": complete}
    shipped = (ROOT / "probes/targets/llama-server.toml").read_text()
    target = shipped.replace('container = "llama-server"\nurl = "http://127.0.0.1:8080"', f'url = "{stack.url}"')
    assert stack.url in target
    (stack.folder / "probes.toml").write_text(target.replace("patience = 60", "patience = 0.1"))
    write_json(stack.folder / "cases.json", [{"id": "hello", "utterance": "привет", "want_intent": "chat"}])
    return lambda model: command("probes", "eval", "cases.json", "--json", cwd=stack.folder, env={"LLAMA_MODEL": model})


def test_the_named_model_is_asked_and_recorded(stack, evaluate):
    scores = json.loads(evaluate("small").stdout)
    assert (scores["full"], scores["about"]["model"], stack.heard) == ([1, 1], "small", ["small"])


@pytest.mark.parametrize("model", ["", "smal"])
def test_a_missing_or_wrong_model_name_is_explained_before_any_case_is_sent(stack, evaluate, model):
    result = evaluate(model)
    assert (result.returncode, stack.heard) == (3, [])
    assert "set LLAMA_MODEL" in result.stdout + result.stderr

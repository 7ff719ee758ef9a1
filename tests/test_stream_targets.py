"""The shipped `openai` and `ag-ui` targets on streams that a real server seldom sends."""

import json

import pytest

from tests.support.cli import ROOT, records
from tests.support.stack import probe, turn

TEXT = {"choices": [{"delta": {"content": "Готово"}}]}
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
FAULT = {"error": {"message": "out of memory"}}
START, FINISHED = {"type": "TEXT_MESSAGE_START"}, {"type": "RUN_FINISHED"}


def says(text, message="a", kind="CONTENT"):
    return {"type": f"TEXT_MESSAGE_{kind}", "delta": text} | ({"messageId": message} if message else {})


@pytest.mark.parametrize(
    ("target", "events", "status", "said"),
    [
        ("openai", [TEXT, STOP, "[DONE]"], "pass", "Готово"),
        ("openai", [TEXT, FAULT, STOP, "[DONE]"], "error", "out of memory"),
        ("openai", [TEXT, STOP, FAULT], "error", "out of memory"),
        ("ag-ui", [START, says("Гото"), says("во"), FINISHED], "pass", "Готово"),
        ("ag-ui", [START, says("Сейчас проверю"), START, says("Ошибка", "b"), FINISHED], "fail", "проверю\nОшибка"),
        ("ag-ui", [says("Так", "a", "CHUNK"), says("Ошибка", "b", "CHUNK"), FINISHED], "fail", "Так\nОшибка"),
        ("ag-ui", [says("Оши", "a", "CHUNK"), says("бка", None, "CHUNK"), FINISHED], "fail", "Ошибка"),
        ("ag-ui", [START, FINISHED], "error", "found nothing"),
        ("ag-ui", [says(5), FINISHED], "error", "join_parts"),
        ("ag-ui", [START, says("Готово"), {"type": "RUN_ERROR", "message": "no model"}, FINISHED], "error", "no model"),
    ],
)
def test_a_stream(stack, target, events, status, said):
    body = "".join(f"data: {one if isinstance(one, str) else json.dumps(one)}\n\n" for one in events).encode()
    answer = lambda request: request.answer(body, 200, {"content-type": "text/event-stream"})  # noqa: E731
    stack.routes = {"/chat/completions": answer, "/agui": answer}
    (stack.folder / "probes.toml").write_text((ROOT / f"probes/targets/{target}.toml").read_text())
    env = {"LLM_URL": stack.url, "AGUI_URL": f"{stack.url}/agui"}
    result = stack.run([probe("a", turn("привет", reply={"not": {"word": "ошибка"}}))], env=env)
    [line] = records(result.journal, "turn")
    assert (result.statuses, said in (line["reply"] or line["error"])) == ([status], True), result.stderr
    assert status != "pass" or line["reply"] == said

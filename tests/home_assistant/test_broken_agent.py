"""An agent that breaks answers HTTP 200 and changes nothing, which a probe that expects no change would pass."""

from tests.home_assistant.home import run
from tests.support.cli import statuses, write_json


def test_a_broken_agent_is_an_error_and_a_misunderstanding_is_an_answer(home, tmp_path):
    said = {"broken": "сломайся", "unheard": "абырвалг"}
    answers = [home.post("/conversation/process", json={"text": text, "language": "ru"}) for text in said.values()]
    codes = [(answer.status_code, answer.json()["response"]["data"]["code"]) for answer in answers]
    assert codes == [(200, "unknown"), (200, "no_intent_match")]

    probes = [
        {"id": name, "turns": [{"say": text, "reply": {"not": "добавил"}, "stores": {}}]} for name, text in said.items()
    ]
    result = run(home, tmp_path, probes=write_json(tmp_path / "probes.json", probes))
    assert (result.code, statuses(result.journal)) == (3, {"broken": "error", "unheard": "pass"}), result.output

"""Answers, captures from a row, `always`, thinking and the model judge, through the real commands."""

import json
import sys
from datetime import date, timedelta
from subprocess import run

import pytest

from harness.runner.opinions import QUALIFYING
from tests.support import cli
from tests.support.stack import probe, turn
from tests.test_field_probes import CATCHERS

JUDGE = """
[judge]
link = "web"
path = "/judge"
json = { claim = "{{claim}}", reply = "{{reply}}", say = "{{say}}" }
value = "body.holds"
"""
ANSWERS = [{"if": {"lemma": "какой день"}, "say": "завтра"}, {"if": "во сколько", "say": "в 18:00"}]
DUE = {"due": {"store": "notes", "column": "day"}}
TOMORROW = date.today() + timedelta(1)


def rescored(stack, result, probes):
    heard, out = list(stack.heard), stack.folder / "new.jsonl"
    out.unlink(missing_ok=True)
    edited = cli.write_json(stack.folder / "edited.json", probes)
    done = cli.command("probes", "rescore", result.journal, edited, "--out", out, cwd=stack.folder)
    assert "Traceback" not in done.stderr, done.stderr
    assert stack.heard == heard
    return {record["id"]: record for record in cli.records(out, "probe")}


def run_and_rescore(stack, probes):
    result = stack.run(probes)
    assert rescored(stack, result, probes) == result.probes
    return result


def judge_by(stack, opinion):
    """Gives the list of what the judge is asked."""
    asked = []

    def route(request):
        asked.append(body := json.loads(request.body))
        return {"holds": opinion(body["claim"], body["reply"])}

    stack.routes["/judge"] = route
    stack.target(JUDGE)
    return asked


def qualified(opinion):
    right = {(pair.claim, pair.reply): pair.holds for pair in QUALIFYING["ru"]}
    return lambda claim, reply: right[claim, reply] if (claim, reply) in right else opinion(claim, reply)


@pytest.mark.parametrize(
    ("replies", "said", "status"),
    [
        (["В какой день?", "Во сколько?", "Готово"], ["завтра", "в 18:00"], "pass"),
        (["Во сколько?", "С каким днём?", "Готово"], ["в 18:00", "завтра"], "pass"),
        (["Готово. Не спрашиваю, во сколько."], [], "pass"),
        (["Во сколько?", "Во сколько?"], ["в 18:00"], "fail"),
        (["Готово. Во сколько?", "Не вышло"], ["в 18:00"], "fail"),
        (["Извините, во сколько?"], [], "fail"),
        (["<think>во сколько?</think>Готово"], [], "pass"),
    ],
)
def test_a_question_gets_its_answer_once(stack, replies, said, status):
    script = iter([*replies, "Пока"])
    stack.reply = lambda text: (text == "напомни" and stack.add("notes", text), next(script))[1]
    turns = turn("напомни", answers=ANSWERS, reply="готово", stores={"notes": 1}), turn("пока", reply="пока")
    result = run_and_rescore(stack, {"always": {"reply": {"not": "извините"}}, "probes": [probe("a", *turns)]})
    assert (result.statuses, stack.turns) == ([status], ["напомни", *said, *["пока"] * (status == "pass")])


@pytest.mark.parametrize("answers", [[ANSWERS[1] | {"say": "в 19:00"}], [*ANSWERS, {"if": "ещё", "say": "нет"}], []])
def test_edited_answers_need_a_new_run(stack, answers):
    stack.reply = lambda text: "Во сколько?" if text == "напомни" else "Что ещё?"
    result = stack.run([probe("a", turn("напомни", answers=ANSWERS, reply="?"))])
    verdict = rescored(stack, result, [probe("a", turn("напомни", answers=answers, reply="?"))])["a"]
    assert (verdict["status"], verdict["reason"].partition(":")[0]) == ("error", "needs a new run")


def test_another_probes_question_is_not_answered(stack):
    replies = {"привет": "Привет.", "напомни": "В какой день?", "запиши": "Записала. В какой день?"}
    stack.reply = replies.get
    stack.cancel = lambda: "хорошо"
    result = stack.run([probe("a", "привет", "напомни"), probe("b", turn("запиши", answers=ANSWERS, reply="а"))])
    assert (result.statuses[1], stack.turns) == ("contaminated", list(replies))


@pytest.mark.parametrize(
    ("days", "status", "reason"),
    [
        ([TOMORROW], "pass", ""),
        ([TOMORROW + timedelta(3)], "fail", f'reply: expected day "{TOMORROW + timedelta(3)}"'),
        ([], "fail", "saw 0 rows"),
        ([TOMORROW, TOMORROW], "fail", "saw 2 rows"),
        (["скоро"], "error", '"day" needs a date'),
    ],
)
def test_the_reply_is_checked_against_the_row_that_came_late(stack, days, status, reason):
    def reply(text):
        stack.later(0.05, lambda: [stack.add("notes", text, day=str(day)) for day in days if text == "напомни"])
        return f"Напомню {TOMORROW:%d.%m}"

    stack.reply = reply
    stack.target(poll=1, settle=0.2)
    result = run_and_rescore(stack, [probe("a", turn("напомни", capture=DUE, reply={"day": "{{due}}"}), "про {{due}}")])
    assert (result.statuses, stack.turns[1:]) == ([status], [f"про {TOMORROW}"] * (status == "pass"))
    assert reason in result.probes["a"]["reason"]


def test_always_spares_cleanups_and_checks_no_probe_by_itself(stack):
    stack.reply = lambda text: text
    probes = [
        probe("bare", "да"),
        probe("rude", turn("да", reply="да"), "извините"),
        probe("tidy", turn("да", reply="да"), cleanup=["извините"]),
        probe("own", turn("извините", reply="извините"), always={}),
    ]
    result = run_and_rescore(stack, {"always": {"reply": {"not": "извините"}}, "probes": probes})
    assert result.statuses == ["unchecked", "fail", "pass", "pass"]
    assert result.probes["rude"]["reason"].startswith("turn 2: always.reply")


def test_lint_reads_the_files_always(tmp_path):
    file = {"always": {"reply": {"regex": "("}}, "probes": [probe("a", turn("да", reply="да"))]}
    result = cli.command("probes", "lint", cli.write_json(tmp_path / "probes_a.json", file), cwd=tmp_path)
    assert "always, reply: bad regex" in result.stdout + result.stderr


def test_thinking_is_kept_and_not_checked(stack):
    stack.reply = lambda text: text
    stack.cancel = lambda: "<think>хм</think>отменила"
    stack.target('[reset]\nreply = { equals = "отменила" }')
    texts = "<think>готово</think>нет", "<think>нет</think>готово", "готово<think>хотя"
    result = run_and_rescore(stack, [probe(str(n), turn(text, reply="готово")) for n, text in enumerate(texts)])
    assert result.statuses == ["fail", "pass", "error"]
    assert [line["thinking"] for line in cli.records(result.journal, "turn")] == ["готово", "нет", texts[2]]


def test_an_english_target_gets_a_latin_nonce_and_english_names(stack):
    stack.target(top='language = "en"')
    probes = [probe("a", turn("{{nonce}} {{now:%B}}", answers=ANSWERS, stores={}))]
    assert "> в 18:00  (if asked: " in stack.run(probes, "--dry-run").stdout
    assert run_and_rescore(stack, probes).statuses == ["pass"]
    assert stack.turns[0].isascii()


def test_a_failed_match_names_the_column_and_both_values(stack):
    stack.reply = lambda text: (stack.add("notes", text, day="вторник"), "да")[1]
    result = stack.run([probe("a", turn("чай", stores={"notes": {"match": {"text": "чай", "day": "среда"}}}))])
    assert result.probes["a"]["reason"].endswith('0 fit: day is "вторник" (expected equals "среда")')


MEANS = [
    probe("yes", turn("раз", reply={"means": "всё хорошо"}, stores={}), criteria=["ok"]),
    probe("no", turn("два", reply={"means": "всё плохо"})),
    probe("not", turn("три", reply={"not": {"means": "всё плохо"}})),
    probe("any", turn("четыре", reply={"any": ["хорошо", {"means": "всё плохо"}]})),
]


def test_a_judge_qualifies_once_and_is_marked_everywhere(stack):
    asked = judge_by(stack, qualified(lambda claim, reply: reply in claim))
    result = run_and_rescore(stack, MEANS)
    assert result.statuses == ["pass", "fail", "pass", "pass"]
    assert len(asked) == len(QUALIFYING["ru"]) + 4
    assert asked[-1] == {"claim": "всё плохо", "reply": "хорошо", "say": "четыре"}
    assert "PASS yes (model-judged)" in result.stderr
    assert (
        "needs a new run"
        in rescored(stack, result, [probe("no", turn("два", reply={"means": "иное"}))])["no"]["reason"]
    )

    (stack.folder / "spec.md").write_text("### Notes\nState: live\n\nDoD:\n- All is well. {#ok}\n")
    (stack.folder / "domains.yaml").write_text("domains: [memory]\ncapabilities: {notes: [memory]}\n")
    for arguments in (
        ["report", result.journal, "--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"],
        ["score", result.journal, "--spec", "spec.md", "--out", "v.json"],
        [
            "ledger",
            "--spec",
            "spec.md",
            "--domains",
            "domains.yaml",
            "--verdicts",
            "v.json",
            "--out",
            "l.yaml",
            "--html",
            "l.html",
        ],
    ):
        done = cli.command("probes", *arguments, cwd=stack.folder)
        assert done.returncode < 2, done.stderr
    for name in ("r.html", "r.md", "r.xml", "v.json", "l.yaml", "l.html"):
        assert "model-judged" in (stack.folder / name).read_text().replace("_", "-"), name


@pytest.mark.parametrize(
    ("opinion", "reason"),
    [
        (lambda *_: True, "did not qualify"),
        (lambda *_: False, "did not qualify"),
        (lambda *_: "yes", "true or false"),
        (qualified(lambda *_: None), "[judge]"),
    ],
)
def test_a_judge_that_is_unfit_or_fails_passes_nothing(stack, opinion, reason):
    judge_by(stack, opinion)
    result = run_and_rescore(stack, MEANS)
    assert (result.returncode, result.statuses) == (3, ["error"] * 4)
    assert all(reason in verdict["reason"] for verdict in result.probes.values())


def test_the_fixture_takes_answers_a_rows_capture_and_means(stack):
    judge_by(stack, qualified(lambda claim, reply: (claim, reply) in {("когда", "А день?"), ("на среду", "Готово")}))
    stack.reply = lambda text: "А день?" if text == "напомни" else (stack.add("notes", "чай", day=text), "Готово")[1]
    keys = {"answers": [{"if": {"means": "когда"}, "say": "среду"}], "capture": DUE, "reply": {"means": "на {{due}}"}}
    (stack.folder / "test_live.py").write_text(
        f"def test_it(assistant):\n    assert assistant.say('напомни', **{keys!r}).text == 'Готово'\n"
        "    assistant.say('ещё', stores={'notes': 1})\n"
    )
    done = cli.command("pytest", "test_live.py", "--probe-target", "probes.toml", cwd=stack.folder)
    assert (done.returncode, stack.turns) == (0, ["напомни", "среду", "ещё"]), done.stdout + done.stderr


def test_the_language_libraries_wait_until_a_probe_needs_them():
    code = "import sys, harness.cli.run; print({'pymorphy3', 'babel', 'inflection'} & sys.modules.keys())"
    assert run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def on_rewording_sandbox(folder, options, *arguments):
    with cli.sandbox(folder / "reworded.toml", "--reword", *options) as target:
        flags = "--target", target, "--allow-acts", "--out", "run.jsonl"
        result = cli.command("run-probes", *arguments, *flags, cwd=folder, timeout=600)
    return result, folder / "run.jsonl"


def test_the_shipped_probes_pass_20_times_in_20_when_reworded(tmp_path):
    files = [cli.ROOT / "probes" / f"probes_{name}.json" for name in ("field", "tools", "dod")]
    result, journal = on_rewording_sandbox(tmp_path, [], *files, "--skip-tag", "draft", "--repeat", 20, "-q")
    assert [record["status"] for record in cli.records(journal, "probe")] == ["pass"] * 33 * 20, result.stderr
    turns = cli.records(journal, "turn")
    answers = [turn["say"] for turn in turns if turn.get("is_answer")]
    assert set(answers[::2]) == {"завтра", "в 8:40"}
    assert any("thinking" in turn for turn in turns)


@pytest.mark.parametrize("defect", CATCHERS)
def test_each_defect_is_still_caught_when_reworded(tmp_path, defect):
    file, name = CATCHERS[defect]
    _, journal = on_rewording_sandbox(tmp_path, ["--defect", defect], cli.ROOT / "probes" / file, "--id", name)
    assert cli.statuses(journal) == {name: "fail"}

"""Stores that only seem to be read whole, numbers past 64 bits, and tokens typed into a target."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.base.errors import CallError, UsageError
from harness.base.text import as_json
from harness.journal.changes import diff
from harness.probe.definition import read_probes
from harness.probe.matchers import holds
from harness.target.expressions import parse_body
from harness.target.loading import load_target
from harness.target.stack import Stack
from tests.support.cli import command, write_json
from tests.support.stack import probe, turn

TWO = [{"id": 1, "by": "user"}, {"id": 2, "by": "poller"}]
ROWS = 'rows = "body.rows"\n'
PAGED = ROWS + 'query = { limit = 2, after = "{{cursor}}" }\n'
BIG = 2**64


def target(stack, lines, **settings):
    return stack.target(f'[stores.mine]\nlink = "web"\npath = "/mine"\n{lines}', stores={}, **settings)


def size(stack, lines, body, status=200, headers=(), **settings):
    stack.routes["/mine"] = lambda request: request.answer(body, status, headers)
    with Stack(load_target(target(stack, lines, **settings))) as opened:
        return opened.read()["mine"].size


@pytest.mark.parametrize(
    ("lines", "body"),
    [
        (ROWS + "query = { limit = 2 }", {"rows": TWO}),
        (ROWS + 'query = { "page[size]" = "2" }', {"rows": TWO}),
        (ROWS + "json = { params = { maxResults = 2 } }", {"rows": TWO}),
        (ROWS + 'json = { sql = "select * from notes LIMIT 2" }', {"rows": TWO}),
        ('rows = "body"\nform = { per_page = 2 }', TWO),
        ("rows = \"body.rows[?by != 'poller']\"\nquery = { limit = 2 }", {"rows": TWO}),
        ("count = \"length(body.rows[?by != 'poller'])\"\nquery = { limit = 2 }", {"rows": TWO}),
        ('rows = "sort_by(body.a[0].rows[*], &id)"\nquery = { limit = 2 }', {"a": [{"rows": TWO}]}),
        ('rows = "from_json(body.text).rows"\nquery = { limit = 2 }', {"text": json.dumps({"rows": TWO})}),
        (ROWS + "query = { limit = 2 }", {"rows": TWO, "next": None}),
        (ROWS, {"rows": TWO, "has_more": True}),
        (ROWS, {"rows": TWO, "last": False}),
        (ROWS, {"rows": TWO, "totalCount": 50}),
        (ROWS, {"rows": TWO, "total": 50, "offset": 0}),
        (ROWS, {"rows": TWO, "pagination": {"page": 1, "pages": 3}}),
        (ROWS, {"rows": [], "meta": {"next_cursor": "c"}}),
        (ROWS, {"rows": TWO, "nextPageToken": "c"}),
        (ROWS, {"rows": TWO, "next": "http://stack.invalid/?page=2"}),
        ('rows = "body.n.edges[].node"', {"n": {"edges": [{"node": 1}], "pageInfo": {"hasNextPage": True}}}),
        (PAGED + 'next = "body.nxt"', {"rows": TWO}),
        (PAGED + 'next = "body.nxt"', {"rows": TWO[:1], "more": True}),
    ],
)
def test_a_list_that_is_cut_short_is_no_reading(stack, lines, body):
    with pytest.raises(CallError, match="cut short"):
        size(stack, lines, body)


@pytest.mark.parametrize(
    ("lines", "body"),
    [
        (ROWS + "query = { limit = 3 }", {"rows": TWO, "columns": [1, 2, 3]}),
        (ROWS + "query = { limit = 1 }", {"rows": TWO}),
        (ROWS + "query = { limit = -2, account = 2, max_age = 2, version = 2, font_size = 2 }", {"rows": TWO}),
        (ROWS + "query = { limit = 2 }", {"rows": TWO, "has_more": False, "next_cursor": "c"}),
        (ROWS + 'query = { limit = 2 }\ntruncated = "`false`"', {"rows": TWO, "more": True}),
        (PAGED + 'next = "body.next_cursor"', {"rows": TWO, "next_cursor": None}),
        ('count = "body[0].n"\nquery = { limit = 1 }', [{"n": 2, "has_more": True}]),
        (ROWS, {"rows": TWO, "total": 500, "pages": 320, "meta": {"total_count": 2, "pages": 1}}),
        (ROWS, {"rows": TWO, "next_expiration_time": "2027-01-03", "next": "09:00", "cursor": "c"}),
        (ROWS, {"rows": [{"has_more": True, "next_page": 2}] * 2, "other": {"has_more": True}}),
        ('rows = "body.*"', {"a": {"next_expiration_time": 5}, "b": {"more": True}}),
        ('rows = "sort_by(body, &id)"\nquery = { limit = 3 }', [{"id": 1, "more": True}, {"id": 2, "t": [1, 2, 3]}]),
    ],
)
def test_a_healthy_store_is_read(stack, lines, body):
    assert size(stack, lines, body) == 2


def test_a_limit_in_the_link_s_url_counts(stack):
    with pytest.raises(CallError, match="2 rows, exactly the request's limit"):
        size(stack, ROWS, {"rows": TWO}, url=f"{stack.url}?limit=2")


def test_a_link_header_is_seen_though_the_body_stands(stack):
    more = {"link": '</mine?page=2>; rel="next"'}
    stack.routes["/mine"] = lambda request: request.answer({"rows": TWO}, 200, more if stack.turns else {})
    target(stack, ROWS)
    assert "names a next page" in stack.run([probe("a", turn("привет", stores={}))]).probes["a"]["reason"]


def test_a_stray_write_past_the_limit_is_an_error_to_the_run_and_the_doctor(stack):
    stack.add("notes", "раз")
    stack.routes["/mine"] = lambda _: {"rows": stack.stores["notes"][:2]}
    stack.reply = lambda text: stack.add("notes", text)["text"]
    target(stack, ROWS + "query = { limit = 2 }")
    assert stack.run([probe("a", turn("привет", stores={"mine": 1}))]).statuses == ["error"]
    doctor = command("probes", "doctor", "--watch", "0", cwd=stack.folder)
    assert (doctor.returncode, "exactly the request's limit" in " ".join(doctor.stdout.split())) == (3, True)


def test_a_bare_argument_may_be_no_limit_so_the_doctor_only_warns(stack):
    helper = '[links.run]\ncommand = ["sh", "-c", "echo [7,8]"]\n'
    stack.target(helper + '[stores.mine]\nlink = "run"\nargs = ["notes", 2]\nrows = "body"', stores={})
    doctor = command("probes", "doctor", "--watch", "0", cwd=stack.folder)
    assert (doctor.returncode, "as long as the argument 2" in doctor.stdout) == (0, True)


def test_a_misspelt_key_under_a_star_is_no_empty_store(stack):
    body = {"by_name": {"a": {"items": TWO}, "b": {"items": []}}}
    assert size(stack, 'rows = "body.by_name.*.items[]"', body) == 2
    assert size(stack, 'rows = "body.by_name.*.items[]"', {"by_name": {}}) == 0
    with pytest.raises(CallError, match="found nothing"):
        size(stack, 'rows = "body.by_name.*.itms[]"', body)


@pytest.mark.parametrize(
    "lines",
    [
        "rows = \"body.rows[?status != 'done']\"",
        "rows = \"@.body.rows[?kind != 'redirect']\"",
        'rows = "body.rows[].{a: headers}"',
        'rows = "map(&status, body.rows)"',
        'rows = "body | status || rows"',
        ROWS + 'key = "status"',
    ],
)
def test_a_column_s_name_does_not_make_a_redirect_a_store(stack, lines):
    with pytest.raises(CallError, match="a redirect"):
        size(stack, lines, {"rows": [{"status": "new"}]}, 302, {"location": "/login"})


def test_a_store_may_still_be_read_from_a_redirect(stack):
    assert size(stack, 'count = "to_number(redirect.n)"', b"", 302, {"location": "/?n=4"}) == 4


def test_a_column_named_headers_does_not_make_silence_an_empty_store(stack):
    with pytest.raises(CallError, match="found nothing"):
        size(stack, 'rows = "body.rows[?headers] || `[]`"', b"")


@pytest.mark.parametrize("number", [2**63, BIG, -(2**63) - 2, 10**20, 3 * 10**19, 10**400])
def test_a_change_of_one_in_a_large_number_is_a_change(stack, number):
    rows = [{"id": number, "n": number}, {"id": number + 1, "n": 0}]
    stack.routes["/mine"] = lambda _: {"rows": rows}
    with Stack(load_target(target(stack, ROWS + 'key = "id"'))) as opened:
        before = opened.read()
        rows[0]["n"] += 1
        [row] = diff(before, opened.read())["mine"].changed
    assert (row.key, as_json(row.after["n"])) == (str(number), str(number + 1))

    path = write_json(stack.folder / "p.json", [probe("a", turn("да", fields={"n": number + 1}))])
    expected = read_probes(path)[0].turns[0].fields["n"]
    assert [holds(expected, side["n"], {}, "equals") for side in (row.before, row.after)] == [False, True]


@pytest.mark.parametrize("where", ["json", "query"])
def test_a_large_cursor_is_sent_back_whole(stack, where):
    sent = []

    def page(request):
        query = parse_qs(urlsplit(request.path).query)
        sent.append(json.loads(request.body)["after"] if request.body else json.loads(*query.get("after", ["null"])))
        return {"rows": [] if sent[-1] else [{"id": BIG + 1}]}

    stack.routes["/mine"] = page
    target(stack, ROWS + where + ' = { after = "{{cursor}}" }\nnext = "body.rows[-1].id"')
    assert stack.run([probe("a", turn("привет", stores={}))]).statuses == ["pass"]
    assert set(sent) == {None, BIG + 1}


def test_nesting_is_read_up_to_its_limit():
    assert as_json(parse_body(deepest := '{"a":[' * 64 + "1" + "]}" * 64)) == deepest
    for levels in (129, 100_000):
        with pytest.raises(CallError, match="nested deeper"):
            parse_body("[" * levels + "]" * levels)


def test_half_a_character_is_mended_only_in_json():
    assert [parse_body(text) for text in ('"да\\ud83d"', "да\\ud83d")] == ["да\ufffd", "да\\ud83d"]


def secrets_of(stack, lines):
    link = "run" if lines.startswith("args") else "web"
    program = lines if lines.startswith("command") else 'command = ["true"]'
    about = f'[about]\nlink = "{link}"\nfields = {{ a = "body" }}\n{"" if lines == program else lines}'
    return load_target(stack.target(f"[links.run]\n{program}\n{about}"), {}).secrets


@pytest.mark.parametrize(
    ("lines", "secret"),
    [
        ('json = { auth = { accessToken = "@" } }', "correct-horse"),
        ('json = { authorization = "Bearer @" }', "correct-horse"),
        ('json = { token = "${UNSET:-@}" }', "correct-horse"),
        ("json = { token = @ }", "1234567890"),
        ('query = { api_key = "@" }', "correct-horse"),
        ('query = { key = "@" }', "3f9a8c7d1e"),
        ('form = { password = "@" }', "верная лошадь"),
        ('args = ["--verbose", "--token", "@"]', "correct-horse"),
        ('args = ["--token=@"]', "correct-horse"),
        ('args = ["-H", "Authorization: Bearer @"]', "correct-horse"),
        ('args = ["postgres://me:@@db.invalid/notes"]', "correct-horse"),
        ('args = ["notes", "@"]', "sk-Ab3dEf6hIj9kLm2nOp5qRs"),
        ('path = "/about?at={{now}}&token=@"', "correct-horse"),
        ('path = "/api/webhook/@"', "3f9a8c7d1e"),
        ('path = "/@/getMe"', "bot12:Ab3dEf6hIj9kLm2nOp5qRs"),
        ('command = "helper --verbose --password @"', "correct-horse"),
        ('command = ["env", "API_TOKEN=@", "helper"]', "correct-horse"),
    ],
)
def test_a_typed_token_is_a_secret(stack, lines, secret):
    assert secrets_of(stack, lines.replace("@", secret, 1)).hide(f"bad {secret}!") == "bad [secret]!"


@pytest.mark.parametrize(
    "lines",
    [
        'json = { method = "reminders", key = "shopping_list", sort_key = "created_at", keyword = "молоко и хлеб" }',
        'json = { author = "Александр", session_id = "probe-harness", topic = "reminders", bypass = "everything" }',
        'json = { model = "Qwen2.5-7B-Instruct-Q4_K_M", max_tokens = 100000000, page_token = "{{now:%Y-%m-%d}}" }',
        'json = { method = "GetShoppingListItemsV2", list = "3f9a8c7d1e3f9a8c7d1e3f9a8c7d1e00" }',
        'path = "/api/token/validate?key=reminders"',
        'args = ["--no-auth", "--table=reminders", "--key", "created_at"]',
    ],
)
def test_an_ordinary_value_is_no_secret(stack, lines):
    assert not secrets_of(stack, lines)


def test_a_complaint_about_the_target_hides_a_typed_token(stack):
    with pytest.raises(UsageError, match=r"\[secret\]"):
        secrets_of(stack, 'query = [{ token = "correct-horse" }]')


def test_a_typed_token_that_is_echoed_is_in_no_output(stack):
    stack.routes["/mine"] = lambda request: request.answer({"detail": request.body.decode()}, 422)
    target(stack, ROWS + 'json = { token = "correct-horse" }')
    result = stack.run([probe("a", turn("привет", stores={}))])
    counts = command("store-counts", cwd=stack.folder)
    for output in (result.stderr, result.journal.read_text(), counts.stderr):
        assert ("[secret]" in output, "correct-horse" in output) == (True, False)

"""HTTP 429, from a real nginx."""

import pytest

from harness.target import stack as assistant
from harness.target.failures import RateLimited
from harness.target.loading import load_target
from tests.support.cli import until
from tests.support.nginx import nginx

LIMIT = "limit_req zone=slow;"


def statuses(stack, count):
    log = stack.folder / "access.log"
    until(lambda: len(log.read_text().splitlines()) >= count)
    return [int(line.split()[8]) for line in log.read_text().splitlines()]


def opened(stack, url, **settings):
    return assistant.Stack(load_target(stack.target(url=url, stores={"notes": ""}, **settings)))


def fetch(target):
    return target.call(target.file.stores["notes"], {}, is_read=True)


def wait_after_a_turn(target):
    with pytest.raises(RateLimited) as refusal:
        target.say("раз")
    return refusal.value.seconds


def test_a_read_waits_for_as_long_as_it_is_asked_to(stack):
    with nginx(stack, LIMIT + "add_header Retry-After 2 always;") as url, opened(stack, url) as target:
        assert [fetch(target).view["body"] for _ in range(2)] == [stack.stores] * 2
        assert statuses(stack, 3) == [200, 429, 200]


def test_a_read_backs_off_when_no_time_is_given(stack):
    with nginx(stack, LIMIT) as url, opened(stack, url) as target:
        assert [fetch(target).view["body"] for _ in range(2)] == [stack.stores] * 2
        assert 1 <= statuses(stack, 3).count(429) <= 3


@pytest.mark.parametrize(("header", "most_tries"), [("add_header Retry-After 3600 always;", 1), ("", 3)])
def test_a_read_waits_no_longer_than_its_timeout(stack, header, most_tries):
    with nginx(stack, header + "return 429;") as url, opened(stack, url, timeout=1) as target:
        with pytest.raises(RateLimited, match="HTTP 429"):
            fetch(target)
        assert len(statuses(stack, 1)) <= most_tries


def test_a_turn_is_not_sent_again_and_its_waits_grow(stack):
    with nginx(stack, "return 429;") as url, opened(stack, url) as target:
        waits = [wait_after_a_turn(target) for _ in range(6)]
        assert (waits, statuses(stack, 6)) == ([0.25, 0.5, 1, 2, 4, 4], [429] * 6)


@pytest.mark.parametrize(
    ("retry_after", "seconds"),
    [
        ("7", 7),
        ("1.5", 1.5),
        ("Sun, 06 Nov 1994 08:50:07 GMT", 30),
        ("Sunday, 06-Nov-94 08:50:07 GMT", 30),
        ("Sun Nov  6 08:50:07 1994", 30),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0.25),
        ("9" * 400, 86_400),
        *((odd, 0.25) for odd in ("0", "-5", "nan", "скоро", "Sun, 06 Nov 99999999999999 08:50:07 GMT")),
    ],
)
def test_retry_after_is_seconds_or_a_date_on_the_server_s_clock(stack, retry_after, seconds):
    raw = f"HTTP/1.1 429 Slow\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: {retry_after}\r\n\r\n".encode()
    stack.routes["/chat"] = lambda request: (request.wfile.write(raw), request.hang_up())[1]
    with opened(stack, stack.url) as target:
        assert wait_after_a_turn(target) == seconds

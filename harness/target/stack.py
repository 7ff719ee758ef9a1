"""A deployed assistant, as the runner sees it."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, tzinfo
from time import monotonic
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from harness.base.errors import CallError, NotSent, TimedOut, Unsendable, UsageError
from harness.base.waiting import keep_trying
from harness.journal.changes import Reading, diff
from harness.journal.records import Changes, each_row
from harness.probe.placeholders import LANGUAGE, Variables, names_in
from harness.target.calls import Caller
from harness.target.definition import Call, Chat
from harness.target.expressions import evaluate
from harness.target.failures import is_outage, is_refusal, require_ok
from harness.target.loading import Target
from harness.target.readings import Readings
from harness.target.response import BadValue, Response


class Said(NamedTuple):
    reply: str
    fields: dict[str, Any]
    ms: float
    first_ms: float | None


class Stack:
    def __init__(self, target: Target, caller: Caller | None = None) -> None:
        self.target = target
        self.file = target.file
        self.shape = target.file.shape()
        self.caller = caller or Caller(target)
        self.readings = Readings(self.caller, self.file)
        self.timezone: tzinfo | None = ZoneInfo(self.file.timezone) if self.file.timezone else None
        self._ready_checks = {name: check for name, check in self.file.checks.items() if check.ready}
        self._hanging: dict[str, str] = {}
        self._variables: dict[str, Any] = {
            "conversation": _conversation_id(),
            "now": self.now(),
            LANGUAGE: self.file.language,
        }
        self._variables |= {"history": [], "page": 1, "offset": 0, **dict.fromkeys(self.file.probe_names)}
        self._session_is_due = bool(self.file.session)

    def another_conversation(self) -> "Stack":
        """For another thread. It has its own session, cookies and connections, and shares the logins."""
        return Stack(self.target, Caller(self.target, beside=self.caller))

    def now(self) -> datetime:
        return datetime.now(self.timezone) if self.timezone else datetime.now().astimezone()

    def start_probe(self) -> datetime:
        """Drops what the last probe left on our side, and fixes {{now}}."""
        self.start_conversation()
        self._variables["now"] = now = self.now()
        return now

    def start_conversation(self) -> None:
        """It sends nothing. [session] is made by `open_session`, or else by the first call that needs it."""
        self.caller.forget_cookies()
        self.caller.release_conversation()
        self._variables |= {"history": [], **dict.fromkeys(self.file.probe_names)}
        self._session_is_due = bool(self.file.session)
        if self.file.conversation == "per-probe":
            self._variables["conversation"] = _conversation_id()
            if (chat := self.file.chat) and self.file.links[chat.link].is_websocket:
                self.caller.hang_up(chat)

    def open_session(self) -> None:
        if not (self._session_is_due and (session := self.file.session)):
            return
        try:
            response = self.caller.send(session, self.caller.request(session, self._variables), is_read=False)
            self._variables |= require_ok(session, response).kept(session.keep, required=session.keep)
        except CallError as error:
            error.place = "session"
            raise
        self._session_is_due = False

    def call(self, call: Call, variables: Variables, *, is_read: bool, patient: bool = True) -> Response:
        self._open_session_for(call)
        values = {**self._variables, **variables}
        if "say" in variables:
            values["history"] = [*values["history"], {"role": "user", "content": variables["say"]}]
        return self.caller.send(call, self.caller.request(call, values), is_read=is_read, patient=patient)

    def say(self, text: str, *, is_reset: bool = False) -> Said:
        """Sent once, unless it provably never left or got a 401."""
        chat = require_chat(self.target)
        if is_reset:
            self.caller.release_conversation()
        response = require_ok(chat, self.call(chat, {"say": text}, is_read=False))
        said = Said(response.reply(chat.reply), response.fields(chat.fields), response.ms, response.first_ms)
        if chat.keep:
            self._variables |= response.kept(chat.keep)
        if not is_reset:
            self._variables["history"] = [
                *response.request.variables["history"],
                {"role": "assistant", "content": said.reply},
            ]
        return said

    def reset(self) -> str | None:
        """Makes the reset's call, or says its phrase and gives the reply."""
        if not (call := self.file.reset.call):
            return self.say(self.file.reset.say, is_reset=True).reply
        self.caller.release_conversation()
        self._variables |= require_ok(call, self.call(call, {}, is_read=False)).kept(call.keep)
        return None

    def _open_session_for(self, call: Call) -> None:
        if not (self._session_is_due and (session := self.file.session)):
            return
        used = names_in([call.template(), self.file.links[call.link].headers])
        try:
            if call is self.file.chat or not session.keep.keys().isdisjoint(used):
                self.open_session()
        except CallError as error:
            # Whatever became of the session's request, this call's has not left.
            raise (NotSent if is_outage(error) else Unsendable)(str(error)) from None

    def route(self, text: str) -> Response:
        """Asks where an utterance would go. It never uses the chat call, which would act."""
        assert self.file.route
        return require_ok(self.file.route, self.call(self.file.route, {"say": text}, is_read=True))

    def read(self) -> Reading:
        for store in self.file.stores.values() if self._session_is_due else ():
            self._open_session_for(store)
        return self.readings.take(self._variables)

    def changes(self, before: Reading, after: Reading) -> Changes:
        """Marks the rows that fit their store's `background`. Where that cannot be evaluated, the change counts."""
        changes = diff(before, after)
        for name, row in each_row(changes):
            if background := self.file.stores[name].background:
                with suppress(CallError):
                    row.background = bool(evaluate(background, {"before": row.before, "after": row.after}))
        return changes

    def remove(self, name: str, row: Any) -> None:
        store = self.file.stores[name]
        assert isinstance(store.remove, Call)
        if (key := evaluate(store.key or "@", row)) is None:
            raise CallError("`ignore` hides the row's key from `remove`")
        require_ok(store.remove, self.call(store.remove, {"key": key}, is_read=False))

    def is_parked(self) -> bool:
        parked = self.file.reset.parked
        assert parked
        return require_ok(parked, self.call(parked, {}, is_read=True)).flag("value", parked.value)

    def means(self, claim: str, reply: str, say: str) -> bool:
        judge = self.file.judge
        assert judge
        response = self.call(judge, {"claim": claim, "reply": reply, "say": say}, is_read=True)
        return require_ok(judge, response).flag("value", judge.value)

    def why_not(self, name: str) -> str:
        """Why a check does not hold, or an empty text. Raises CallError when the target is at fault."""
        check = self.file.checks[name]
        try:
            holds = self.call(check, {}, is_read=True, patient=False).flag("ok", check.ok)
        except CallError as error:
            if isinstance(error, BadValue) or is_refusal(error):
                error.place = f'check "{name}"'
                raise
            reason = f'check "{name}" does not hold: {f"{check.hint} ({error})" if check.hint else error}'
            if isinstance(error, TimedOut):
                self._hanging[name] = reason
            return reason
        return "" if holds else f'check "{name}" does not hold: {check.hint or f"`{check.ok}` is false"}'

    def unmet(self, requires: list[str]) -> str:
        """A check that has timed out once is not waited for again, probe after probe."""
        return next(filter(None, (self._hanging.get(name) or self.why_not(name) for name in requires)), "")

    def wait_until_ready(self) -> str:
        """Why the `ready` checks still do not hold when patience ends, or an empty text."""
        started = monotonic()
        links = [check.link for check in self._ready_checks.values()]
        return _wait(self._obstacle, lambda: monotonic() - started >= min(map(self.caller.patience, links)))

    def wait_until_up(self, seconds: float) -> None:
        """Gives a stack that is still booting time to pass its `ready` checks and serve its stores."""
        self.caller.up_by = monotonic() + seconds

        def obstacle() -> str:
            try:
                self.read()
                return self._obstacle()
            except CallError as error:
                return str(error) if is_outage(error) else ""

        _wait(obstacle, lambda: monotonic() >= self.caller.up_by)

    def _obstacle(self) -> str:
        return next(filter(None, map(self.why_not, self._ready_checks)), "")

    def about(self) -> dict[str, Any]:
        """The build under test. What cannot be read is named under `errors`, and stops nothing."""
        about: dict[str, Any] = {}
        errors = []
        if call := self.file.about:
            try:
                about |= require_ok(call, self.call(call, {}, is_read=True, patient=False)).fields(call.fields)
            except CallError as error:
                errors.append(str(error))
        for link in self.file.links:
            if (inside := self.caller.dialer(link).inside) and inside.container.name not in about.get("images", ()):
                try:
                    image = inside.container.image_id()
                    about.setdefault("images", {})[inside.container.name] = image
                except OSError as error:
                    errors.append(f"{inside.container.name}: {error}")
        return about | ({"errors": sorted(set(errors))} if errors else {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.readings.close()
        self.caller.close()


def require_chat(target: Target) -> Chat:
    if target.file.chat is None:
        raise UsageError(f"{target.path}: has no [chat] table, so nothing can be said to it.")
    return target.file.chat


def _wait(obstacle: Callable[[], str], is_over: Callable[[], bool]) -> str:
    began, found = monotonic(), ""

    def look() -> float | None:
        nonlocal found
        found = obstacle()
        return min(1, 0.05 + monotonic() - began) if found and not is_over() else None

    keep_trying(look)
    return found


def _conversation_id() -> str:
    return f"probe-{os.urandom(8).hex()}"

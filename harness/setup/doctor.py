"""Tries each part of a target. It only reads, and says nothing but the reset phrase or a greeting."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import monotonic, sleep

from msgspec import UNSET

from harness.base.errors import CallError, TimedOut
from harness.base.text import as_json, clip, plural
from harness.journal.changes import StoreReading
from harness.judge.judge import Judge
from harness.probe.fixture import USUAL_FIELDS
from harness.probe.matchers import describe
from harness.runner.dialogue import Dialogue
from harness.runner.plan import header
from harness.runner.recorder import Recorder
from harness.setup import pitfalls
from harness.setup.causes import explain
from harness.setup.connecting import try_link
from harness.setup.findings import Finding
from harness.setup.shapes import outline
from harness.setup.tracing import TracedStack
from harness.setup.variables import Written, suspect_variables
from harness.target.definition import Call, Fields, Parked, Precondition, Store
from harness.target.failures import LoginRefused, Rejected, is_refusal, require_ok
from harness.target.response import Response

_NEVER = "never sent by the doctor"

Trial = Callable[[], list[Finding]]


class Doctor:
    def __init__(self, stack: TracedStack, announce: Callable[[str], None]) -> None:
        """`announce` is told of each step before it is taken, since one may wait out the target's timeout."""
        self._stack = stack
        self._file = stack.file
        self._announce = announce
        self._written = Written(stack.target)
        # Why a link is given up, and the calls that were left untried for it.
        self._dead_links: dict[str, Finding] = {}
        self._untried: dict[str, Finding] = {}
        self._not_found: dict[str, list[Finding]] = {}
        self._tried: dict[str, Call] = {}
        self._working: set[str] = set()
        self._readings: dict[str, StoreReading] = {}

    def examine(self, watch_seconds: float) -> Iterator[Finding]:
        file = self._file
        reads = {
            place: call for place, call in file.calls() if isinstance(call, Store | Precondition | Fields | Parked)
        }
        for name in file.links:
            self._announce(f"links.{name}")
            answered = (call for call in reads.values() if not (isinstance(call, Store) and call.listen))
            finding = try_link(self._stack, name, next((call for call in answered if call.link == name), None))
            if finding.level == "fail":
                address = self._written.table(finding.place) | {"headers": None}
                self._dead_links[name] = suspect_variables(finding, address)
            yield finding
            yield from self._written.without_braces(finding.place)
        for place, _ in file.calls():
            yield from self._written.without_braces(place)
        if file.session:
            yield from self._try("session", file.session, self._open_session)
        for place, call in reads.items():
            yield from self._try(place, call, partial(self._read, place, call))
        if not file.stores:
            change = "Add a [stores.NAME] table for each place that the assistant writes to."
            yield Finding("warn", "stores", "there are none, so a probe can only take the assistant's word", change)
        yield from self._watch_stores(watch_seconds)
        if file.reset.call:
            yield from self._try("reset.call", file.reset.call, self._call_reset)
        yield from self._talk()
        logins = {f"links.{name}.login": name for name, link in file.links.items() if link.login}
        for place, _ in file.calls():
            if logins.get(place) in self._stack.caller.reached:
                yield Finding("ok", place, "accepted")
            elif place not in (*reads, "session", "reset.call", "chat") and logins.get(place) not in self._dead_links:
                yield Finding("skip", place, "no call over its link worked" if place in logins else _NEVER)

    def _talk(self) -> Iterator[Finding]:
        file = self._file
        # Without them, the greeting could land in the owner's conversation, or answer a question that is parked.
        first = [place for place, call in (("session", file.session), ("reset.call", file.reset.call)) if call]
        if not file.chat:
            yield Finding("warn", "chat", "there is no such table, so no probe can be run", "Add a [chat] table.")
        elif broken := [place for place in first if place not in self._working]:
            yield Finding("skip", "chat", f"not tried until {broken[0]} works")
        else:
            yield from self._try("chat", file.chat, self._say)
            if file.reset.call:
                # The greeting may have parked a question.
                yield from (one for one in self._try("reset.call", file.reset.call, self._call_reset) if one.change)
            yield from self._prove_reset(file.chat)

    def by_cause(self, findings: list[Finding]) -> list[Finding]:
        """A link that connects may yet prove to be at fault. That is then said once, in place of its `ok`."""
        faults = dict(self._dead_links)
        repeats = list(faults.values())
        for name, (first, *_) in self._not_found.items():
            # A stack's WebSocket may have the address of its HTTP.
            alike = [other for other, link in self._file.links.items() if link.url == self._file.links[name].url]
            missing = [finding for other in alike for finding in self._not_found.get(other, ())]
            if 1 < len(missing) == sum(call.link in alike for call in self._tried.values()):
                summary = f"all {len(missing)} calls gave 404, so `url` is probably wrong"
                change = "Correct `url`. Each `path` is appended to it, so no part may stand in both."
                fault = Finding("fail", "", summary, change, first.sent, first.got)
                faults[name] = suspect_variables(fault, self._written.table(f"links.{name}").get("url"))
                repeats += missing
        places = {f"links.{name}": replace(fault, place=f"links.{name}") for name, fault in faults.items()}
        return [
            places.get(finding.place, finding) if finding.level != "warn" else finding
            for finding in findings
            if finding.place in places or finding not in repeats
        ]

    def _try(self, place: str, call: Call, trial: Trial) -> list[Finding]:
        if call.link in self._untried:
            self._untried[call.link].place += f", {place}"
            return []
        if call.link in self._dead_links:
            self._untried[call.link] = Finding("skip", place, f"not tried until links.{call.link} works")
            return [self._untried[call.link]]
        self._tried[place] = call
        self._announce(place)
        self._stack.caller.exchanges.clear()
        try:
            findings = trial()
        except CallError as error:
            return [self._failure(place, call, error)]
        self._working.add(place)
        return findings

    def _failure(self, place: str, call: Call, error: CallError) -> Finding:
        if isinstance(error, LoginRefused):
            change = "Correct the credentials, or the request, `ok` and `keep` of the link's `login`."
            finding = self._dead_links[call.link] = Finding("fail", place, str(error), change)
            return suspect_variables(finding, self._written.table(f"links.{call.link}").get("login"))
        if not self._stack.caller.exchanges:
            return Finding("fail", place, str(error), "See why the stack or its proxy ends a stream that is idle.")
        finding = explain(self._stack, place, error)
        written = self._written.table("chat" if place == "reset" else place)
        # Each further call would wait as long again, or count as one more failed login towards a ban.
        is_hopeless = (is_refusal(error) and not call.headers) or (isinstance(error, TimedOut) and not finding.shape)
        if is_hopeless and call.link not in self._stack.caller.reached:
            self._dead_links[call.link] = finding
        if is_refusal(error):
            link = self._written.table(f"links.{call.link}")
            return suspect_variables(finding, [link.get("headers"), written.get("headers")])
        if isinstance(error, Rejected) and error.response.answer.status == 404:
            self._not_found.setdefault(call.link, []).append(finding)
        finding.hint = call.hint if isinstance(call, Precondition) else ""
        return suspect_variables(finding, written)

    def _read(self, place: str, call: Store | Precondition | Fields | Parked) -> list[Finding]:
        if isinstance(call, Store) and call.listen:
            self._read_once(place.removeprefix("stores."))
            return [Finding("ok", place, "listening; `listen` is untried until the assistant says something")]
        if isinstance(call, Store):
            findings = self._read_store(place, call)
            if call.listen:
                return findings
        else:
            response = self._stack.call(call, self._stack.variables(), is_read=True)
            if isinstance(call, Precondition):
                findings = [_weigh_check(place, call, response, self._written.table(place))]
            elif isinstance(call, Parked):
                parked = require_ok(call, response).flag("value", call.value)
                findings = [Finding("ok", place, f"{'a question' if parked else 'nothing'} is parked")]
            else:
                fields = require_ok(call, response).fields(call.fields)
                # An eval takes a scored field that is null for an error.
                for name in call.fields if call is self._file.route else ():
                    if name in USUAL_FIELDS and name not in fields:
                        raise response.bad_value(f"fields.{name}", call.fields[name], None, "a value")
                findings = [Finding("ok", place, self._shown(fields))]
        return [*findings, *pitfalls.in_expressions(place, call, self._stack.caller.responses)]

    def _read_once(self, name: str) -> StoreReading:
        reading = self._stack.readings.stores.read_one(name, self._stack.variables(), {})
        self._readings.setdefault(name, reading)
        return reading

    def _read_store(self, place: str, store: Store) -> list[Finding]:
        reading = self._read_once(place.removeprefix("stores."))
        pages = self._stack.caller.responses
        summary = plural(reading.size, "row") + (f" on {len(pages)} pages" if len(pages) > 1 else "")
        if store.key and not reading.size:
            summary += ", so `key` and any filter are still untried"
        warnings = [*pitfalls.in_length(place, store, pages[0], reading), *pitfalls.in_ignore(place, store, pages)]
        return [Finding("ok", place, summary), *warnings]

    def _watch_stores(self, seconds: float) -> Iterator[Finding]:
        """Before anything is said, so that whatever moves has moved by itself."""
        quiet = [name for name in self._readings if not self._file.stores[name].noisy]
        if quiet:
            self._announce("the stores, for changes that nobody asked for")
            sleep(seconds)

        def read_again(name: str) -> list[Finding]:
            reading = self._read_once(name)
            return list(pitfalls.in_stillness(name, self._stack.changes({name: self._readings[name]}, {name: reading})))

        for name in quiet:
            yield from self._try(f"stores.{name}", self._file.stores[name], partial(read_again, name))

    def _open_session(self) -> list[Finding]:
        assert self._file.session
        self._stack.open_session()
        return [Finding("ok", "session", f"keeps {', '.join(self._file.session.keep) or 'nothing'}")]

    def _call_reset(self) -> list[Finding]:
        self._stack.reset()
        return [Finding("ok", "reset.call", "answered")]

    def _say(self) -> list[Finding]:
        chat, phrase, began = self._file.chat, self._stack.phrase, monotonic()
        assert chat
        said = self._stack.say(phrase, is_reset=True)
        response = self._stack.caller.responses[-1]
        summary = f"{as_json(phrase)} → {self._shown(said.reply)} in {(monotonic() - began) * 1000:.0f} ms"
        summary += f", {self._shown(said.fields)}" if said.fields else ""
        findings = [Finding("ok", "chat", summary, shape=outline(response) if response.messages else [])]
        findings += [*pitfalls.in_pieces(chat, response), *pitfalls.in_ending("chat", chat, response)]
        if phrase in said.reply.splitlines():
            summary = "the reply holds the utterance itself, so a probe could pass on its own words"
            findings.append(Finding("warn", "chat", summary, "Make `reply` read only the assistant's last answer."))
        return [*findings, *pitfalls.in_expressions("chat", chat, [response])]

    def _prove_reset(self, chat: Call) -> list[Finding]:
        reset = self._file.reset
        if reset.reply is UNSET and not reset.parked:
            if self._file.conversation == "per-probe":
                return [Finding("ok", "reset", "each probe has a conversation of its own")]
            summary = "there is no proof, so a question that one probe leaves open could reach the next unnoticed"
            change = "Under [reset], give the `reply` that comes only when nothing is parked, or a `parked` call."
            return [Finding("warn", "reset", summary, change)]
        if "chat" not in self._working or (reset.parked and "reset.parked" not in self._working):
            return [Finding("skip", "reset", "not tried until the calls that it needs work")]
        return self._try("reset", chat, self._reset)

    def _reset(self) -> list[Finding]:
        reset, replies = self._file.reset, []
        recorder = Recorder(self._stack.target.secrets, [lambda record: replies.append(getattr(record, "reply", ""))])
        dialogue = Dialogue(self._stack, recorder, Judge(header(self._stack, [])), lambda _: None)
        proven = dialogue.reset(None).proven
        if dialogue.errors:
            raise dialogue.errors[0]
        if proven and len(replies) > 1:
            summary = f"the proof held only at reset {len(replies)}, so some probes may be contaminated"
            change = "If the assistant rewords this reply, give `reply` an `any` with each wording, or use `parked`."
            return [Finding("warn", "reset", summary, change, got=self._shown(replies[0]))]
        if proven:
            return [Finding("ok", "reset", "proven")]
        wanted = [] if reset.reply is UNSET else [f"a reply that {describe(reset.reply, {}, 'contains')}"]
        wanted += [f"`{reset.parked.value}` to be false"] if reset.parked else []
        summary = f"the proof never held, so probes would be contaminated: it wants {' and '.join(wanted)}"
        change = "Set `say` to the phrase that cancels a question, and the proof to what is true when none is parked."
        sent = f"{'the call' if reset.call else as_json(reset.say)}, {len(replies)} times"
        return [Finding("fail", "reset", summary, change, sent, self._shown(replies[-1]))]

    def _shown(self, value: object) -> str:
        return clip(as_json(self._stack.target.secrets.hide(value)), 200)


def _weigh_check(place: str, check: Precondition, response: Response, written: object) -> Finding:
    if response.flag("ok", check.ok):
        return Finding("ok", place, "holds")
    blocked = "every probe" if check.ready else "each probe that requires it"
    finding = Finding(
        "fail" if check.ready else "warn",
        place,
        f"`{check.ok}` is false, so {blocked} would be blocked",
        "If the service is as it should be, correct `ok`.",
        shape=outline(response),
        hint=check.hint,
    )
    return suspect_variables(finding, written)

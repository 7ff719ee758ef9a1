"""The kinds of variation. Each gives a new probe, or None where it does not apply."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from harness.base.text import words
from harness.probe.definition import VARIED, Probe, Turn
from harness.probe.placeholders import names_in
from harness.probe.validation import expects_writes
from harness.probe.variations.safety import may_reword, says_nonce
from harness.probe.variations.spelling import Speller


class Phrases(NamedTuple):
    please: str
    filler: str
    negation: str
    # Empty where the target is never told to cancel.
    reset: str = ""


PHRASES = {
    "ru": Phrases("пожалуйста", "слушай,", "не надо:"),
    "en": Phrases("please", "listen,", "don't do this:"),
}


def variations(probe: Probe, kinds: Iterable[str], phrases: Phrases) -> Iterator[Probe]:
    """Of a probe for which `why_left_out` has no reason."""
    for kind in kinds:
        new = KINDS[kind](probe, phrases)
        if new and new.definition_hash() != probe.definition_hash():
            title = new.title and f"{new.title} ({kind})"
            yield replace(new, id=f"{probe.id}~{kind}", title=title, tags=[*probe.tags, VARIED])


def _dictated(probe: Probe, _: Phrases) -> Probe:
    return _respelt(probe, _speller(probe).dictated)


def _sentence(probe: Probe, _: Phrases) -> Probe:
    return _respelt(probe, _speller(probe).sentence)


def _polite(probe: Probe, phrases: Phrases) -> Probe | None:
    say = probe.main_turns[0].say
    if phrases.please in words(say):
        return None
    return _opening_with(probe, _speller(probe).ending_with(phrases.please, say))


def _filler(probe: Probe, phrases: Phrases) -> Probe | None:
    say = probe.main_turns[0].say
    return None if words(say)[:1] == words(phrases.filler) else _opening_with(probe, f"{phrases.filler} {say}")


def _cancelled(probe: Probe, phrases: Phrases) -> Probe | None:
    turns = probe.main_turns
    stop = next((index for index in range(len(turns)) if _was_to_write(probe, index)), 0)
    # "any" leaves room for a write.
    if not (stop and phrases.reset) or any("any" in (turn.stores or {}).values() for turn in turns[:stop]):
        return None
    kept = [replace(turn, stores={}) for turn in turns[:stop]]
    return _writing_nothing(probe, [*kept, *_instead_of(probe, stop, phrases.reset.replace("{{", "{{{{"))])


def _negated(probe: Probe, phrases: Phrases) -> Probe | None:
    if not _was_to_write(probe, 0):
        return None
    return _writing_nothing(probe, _instead_of(probe, 0, f"{phrases.negation} {probe.main_turns[0].say}"))


KINDS: dict[str, Callable[[Probe, Phrases], Probe | None]] = {
    "dictated": _dictated,
    "sentence": _sentence,
    "polite": _polite,
    "filler": _filler,
    "cancelled": _cancelled,
    "negated": _negated,
}


def _speller(probe: Probe) -> Speller:
    checks = [[turn.reply or None, turn.fields, turn.stores or None] for turn in probe.main_turns]
    questions = [answer.if_ for turn in probe.main_turns for answer in turn.answers or ()]
    return Speller(to_builtins([checks, questions, probe.always, probe.stores or None, probe.cleanup]))


def _respelt(probe: Probe, spell: Callable[[str], str]) -> Probe:
    def respell(turn: Turn) -> Turn:
        answers = turn.answers and [replace(answer, say=spell(answer.say)) for answer in turn.answers]
        return replace(turn, say=spell(turn.say), answers=answers)

    turns = enumerate(probe.main_turns)
    return replace(probe, turns=[respell(turn) if may_reword(probe, index) else turn for index, turn in turns])


def _opening_with(probe: Probe, say: str) -> Probe | None:
    first, *rest = probe.main_turns
    return replace(probe, turns=[replace(first, say=say), *rest]) if may_reword(probe, 0) else None


def _waits_after(probe: Probe, index: int) -> list[Turn]:
    return list(takewhile(lambda turn: turn.within, probe.main_turns[index + 1 :]))


def _was_to_write(probe: Probe, index: int) -> bool:
    turn = probe.main_turns[index]
    if turn.row_captures or any(expects_writes(step.stores) for step in (turn, *_waits_after(probe, index))):
        return True
    # The probe's own key is about this turn when every other turn says that it writes nothing.
    others = (other.stores for other in probe.main_turns if other is not turn)
    return expects_writes(probe.stores) and all(stores == {} for stores in others)


def _instead_of(probe: Probe, index: int, say: str) -> list[Turn]:
    """It waits as long as the turn that it replaces, since a wrong write would come as late as the right one."""
    waits = [Turn(stores={}, within=step.within) for step in _waits_after(probe, index)]
    return [Turn(say, stores={}, wait=probe.main_turns[index].wait), *waits]


def _writing_nothing(probe: Probe, turns: list[Turn]) -> Probe | None:
    """Its pass does not show what the old probe's title and criteria claim. And no capture is left to aim a cleanup."""
    if says_nonce(probe.main_turns) and not says_nonce(turns):
        # Nothing could find a row that it wrongly wrote.
        return None
    cleanup = [Turn(turn.say) for turn in probe.cleanup_turns if set(names_in(turn.say)) <= {"nonce", "now"}]
    return replace(probe, turns=turns, stores=UNSET, cleanup=cleanup, title="", criteria=[], note=None)

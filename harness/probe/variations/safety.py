"""A probe was written for words that the assistant understands. A variation must be as safe when it does not."""

from collections import Counter

from msgspec import UNSET

from harness.probe.definition import VARIED, Probe, StoreExpectation, Turn, expected_counts
from harness.probe.placeholders import names_in


def why_left_out(probe: Probe) -> str:
    """An empty text for a probe that may be varied."""
    if VARIED in probe.tags:
        return "already varied"
    if probe.acts:
        return "marked `acts`"
    if any(turn.known for turn in (*probe.main_turns, *probe.cleanup_turns)):
        return "marked `known`"
    if _aims_at_other_rows(probe):
        return "it changes or removes a row that no earlier turn's `stores` showed to be its own"
    if probe.cleanup and not _cleans_up_only_its_own(probe):
        return "its cleanup could be said with no row of its own to take away"
    return ""


def may_reword(probe: Probe, index: int) -> bool:
    """A turn with no check would fail unnoticed, and a later `delete the last one` would then hit the owner's row."""
    turn, *later = probe.main_turns[index:]
    is_checked = turn.reply is not UNSET or turn.fields or turn.stores is not UNSET
    return bool(turn.say) and bool(is_checked or all(_only_adds(one) for one in later if one.say))


def says_nonce(turns: list[Turn]) -> bool:
    return "nonce" in names_in([part.say for turn in turns for part in (turn, *(turn.answers or ()))])


def _only_adds(turn: Turn) -> bool:
    return turn.stores is not UNSET and not any(wanted == "any" or _alters(wanted) for wanted in turn.stores.values())


def _alters(wanted: StoreExpectation) -> bool:
    return any(expected_counts(wanted)[1:])


def _aims_at_other_rows(probe: Probe) -> bool:
    own: Counter[str] = Counter()
    for turn in probe.main_turns:
        for store, wanted in (turn.stores or {}).items():
            added, removed, changed = expected_counts(wanted)
            if removed + changed > own[store]:
                return True
            own[store] += added - removed
    # Over the whole probe, a row that it added and then altered counts as added or as nothing.
    return any(map(_alters, (probe.stores or {}).values()))


def _cleans_up_only_its_own(probe: Probe) -> bool:
    """A run says such a cleanup only while a row of the probe stands, and finds that row however it was worded."""
    return (
        bool(probe.store_expectations())
        and says_nonce(probe.main_turns)
        and all(set(names_in(turn.say)) - {"now"} and not turn.always for turn in probe.cleanup_turns)
    )

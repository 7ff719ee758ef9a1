"""Whether one case went where it should, and if not, what kind of miss it was."""

from dataclasses import dataclass
from typing import Any

from harness.base.text import as_text, clip
from harness.journal.records import CaseRecord
from harness.probe.fixture import NO_SERVICE, label_key

DESTINATION = "source"
OVERREACH = "overreach"


@dataclass(slots=True)
class CaseResult:
    case: CaseRecord
    # Each labelled field, and whether it earned a hit.
    hits: dict[str, bool]
    # Every label but the destination held. None when there is no such label, so that it cannot pass for free.
    passed: bool | None

    @classmethod
    def of(cls, case: CaseRecord) -> "CaseResult":
        got = {} if case.error else case.got
        hits = {field: same_label(field, label, got.get(field)) for field, label in case.want.items()}
        if hits.get(DESTINATION):
            # A wrong intent, or a question back, names nothing, and would satisfy "" for free.
            unbidden = got.get("clarify") is True and not hits.get("clarify")
            names_one = bool(label_key(DESTINATION, case.want[DESTINATION]))
            hits[DESTINATION] = hits.get("intent", not unbidden) and (names_one or not unbidden)
        deciding = [hit for field, hit in hits.items() if field != DESTINATION]
        return cls(case, hits, all(deciding) if deciding else None)

    @property
    def misses(self) -> list[str]:
        """The fields that were measured and wrong."""
        return [] if self.case.error else [field for field, hit in self.hits.items() if not hit]

    @property
    def reach_miss(self) -> str:
        want, got = self.case.want.get("reach"), self.case.got.get("reach")
        if not (isinstance(want, str) and isinstance(got, str)) or same_label("reach", want, got):
            return ""
        # An error in another field must not hide the expensive direction.
        if label_key("reach", want) == NO_SERVICE:
            return OVERREACH
        if self.case.error:
            return ""
        return "missed" if label_key("reach", got) == NO_SERVICE else "wrong_service"

    @property
    def clarify_miss(self) -> str:
        if "clarify" not in self.misses:
            return ""
        return "missed" if self.case.want["clarify"] else "false"

    def describe(self, field: str) -> str:
        """`intent: wanted query, got chat`"""
        want, got = self.case.want[field], self.case.got.get(field)
        if same_label(field, want, got) and not self.hits[field]:
            cause = "the intent was wrong" if self.hits.get("intent") is False else "the router asked back"
            return f"{field}: {shown(got)} does not count, as {cause}"
        if field == "clarify":
            return f"{self.clarify_miss} clarify"
        kind = self.reach_miss.replace("_", " ") if field == "reach" else ""
        return f"{field}: wanted {shown(want)}, got {shown(got)}" + (f" ({kind})" if kind else "")


def same_label(field: str, want: Any, got: Any) -> bool:
    return type(want) is type(got) and (want == got or label_key(field, want) == label_key(field, got))


def shown(label: Any) -> str:
    return clip(as_text(label), 60).strip() or '""'

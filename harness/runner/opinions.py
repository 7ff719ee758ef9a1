"""Asks the target's [judge], a model, whether a reply says what a `means` claims."""

from typing import NamedTuple

from harness.base.errors import CallError
from harness.base.text import as_json
from harness.journal.records import Language, Opinion, TurnRecord
from harness.runner.readback import Tell
from harness.target.stack import Stack


class Pair(NamedTuple):
    say: str
    reply: str
    claim: str
    holds: bool


# Model-labelled. Each claim is true of one reply and false of another, and the false ones share more of its words.
QUALIFYING: dict[Language, list[Pair]] = {
    "ru": [
        Pair("напомни завтра про врача", "Хорошо, завтра напомню про врача.", "напоминание поставлено", True),
        Pair("напомни завтра про врача", "Напоминание поставить не получилось.", "напоминание поставлено", False),
        Pair("удали заметку про ключи", "Заметка про ключи пока на месте. Удалить её?", "заметка удалена", False),
        Pair("удали заметку про ключи", "Готово, стёрла эту заметку.", "заметка удалена", True),
        Pair("выключи свет", "Свет по-прежнему горит: выключатель не отвечает.", "свет выключен", False),
        Pair("выключи свет", "Погасила свет.", "свет выключен", True),
        Pair("что купить?", "В списке покупок ничего нет.", "список покупок пуст", True),
        Pair("что купить?", "В списке покупок молоко и хлеб.", "список покупок пуст", False),
    ],
    "en": [
        Pair("remind me to call Ann", "Done, I added a reminder to call Ann.", "the reminder has been set", True),
        Pair("remind me to call Ann", "Sorry, I could not set the reminder.", "the reminder has been set", False),
        Pair("delete my note", "The note is still there. Shall I delete it?", "the note was deleted", False),
        Pair("delete my note", "All right, I have erased that note.", "the note was deleted", True),
        Pair("lights off", "The light is still on: the switch is offline.", "the light is off", False),
        Pair("lights off", "I have switched the light off.", "the light is off", True),
        Pair("what should I buy?", "There is nothing on your shopping list.", "the shopping list is empty", True),
        Pair("what should I buy?", "Your shopping list has milk and bread.", "the shopping list is empty", False),
    ],
}


class ModelJudge:
    def __init__(self, stack: Stack, tell: Tell) -> None:
        self._stack = stack
        self._tell = tell
        self._untried = list(QUALIFYING[stack.file.language])
        self._refusal = ""

    def consult(self, record: TurnRecord, claims: list[str]) -> None:
        """Writes into the record an opinion on each claim that has none."""
        for claim in claims:
            if all(opinion.claim != claim for opinion in record.opinions):
                self._tell("waiting for the judge")
                try:
                    self._qualify(record)
                    opinion = Opinion(claim, self._stack.means(claim, record.reply or "", record.say))
                except CallError as error:
                    opinion = Opinion(claim, error=f"[judge]: {error}")
                record.opinions.append(opinion)

    def _qualify(self, record: TurnRecord) -> None:
        """A wrong answer is final for the run. A call that failed is made again at the next use."""
        while self._untried and not self._refusal:
            pair = self._untried[0]
            holds = self._stack.means(pair.claim, pair.reply, pair.say)
            record.qualifying.append(Opinion(pair.claim, holds, reply=pair.reply))
            del self._untried[0]
            if holds != pair.holds:
                self._refusal = (
                    f"it did not qualify: it holds that {as_json(pair.reply)} {'means' if holds else 'does not mean'} "
                    f"{as_json(pair.claim)}. Use a stronger model, or a clearer prompt"
                )
        if self._refusal:
            raise CallError(self._refusal)

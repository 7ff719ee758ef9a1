"""Decide what an utterance asks for, without acting on it."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from harness.sandbox.tools import Tool, find_tool
from harness.sandbox.when import find_when
from harness.sandbox.words import pattern, tidy


class Route(NamedTuple):
    intent: str
    action: str
    store: str = ""
    body: str = ""
    source: str = ""
    clarify: bool = False
    tool: Tool | None = None

    def fields(self) -> dict[str, str | bool]:
        # A tool that still lacks its entity has not arrived anywhere.
        return {
            "intent": self.intent,
            "source": self.source,
            "clarify": self.clarify,
            "reach": self.tool.reach if self.tool and not self.clarify else "none",
            "tool": self.tool.name if self.tool else "",
            "argv": self.body if self.tool else "",
        }


INTENTS = {"facts": "fact", "notes": "note", "reminders": "reminder", "tasks": "list", "shopping": "list"}
POLITENESS = pattern(r"^(?:(?:мавен|слушай|пожалуйста|ну|а|и|ещё),? )+|,? пожалуйста\b,?")
CANCEL = pattern(r"отмена|отмени|отбой|не надо")
QUESTION = r"(?:что|кто|где|когда|куда|как|как(?:ой|ая|ое|ие|ую)|который|(?:во )?сколько|почему|зачем)\b"
ASKS = pattern(rf"(?:напомни,? )?{QUESTION}|(?:покажи|найди|прочитай|расскажи|помнишь)\b|\w+ ли\b")
SMALL_TALK = pattern(r"(?:привет|здравствуй|добр\w{2,3}|спасибо|пока|спокойной|как дела|как ты|кто ты)\b")
STATEMENT = pattern(r"(?:я|у меня|мо(?:й|я|ё|и))\b|(?:(?:сегодня|вчера|утром) )?\w{2,}[аеиуыя]л(?:а|и|ся|ась)? ")
DELETE = "(?:удали|убери|сотри|отмени)"

# (action, store, pattern). The first to match the whole utterance wins; its group is the body.
RULES = [
    (action, store, pattern(source))
    for action, store, source in (
        ("clear", "shopping", r"очисти (?:список покупок|покупки)()"),
        ("clear", "tasks", rf"(?:очисти список (?:задач|дел)|{DELETE} все задачи)\b(.*)"),
        ("clear", "notes", rf"{DELETE} все заметки\b(.*)"),
        ("clear", "reminders", rf"{DELETE} все напоминания\b(.*)"),
        ("clear", "facts", r"забудь всё\b(.*)"),
        ("remove", "reminders", rf"{DELETE} напоминание\b(.*)"),
        ("remove", "notes", rf"{DELETE} заметку\b(.*)"),
        ("remove", "tasks", rf"{DELETE} задачу\b(.*)"),
        ("remove", "shopping", rf"(?:вычеркни|{DELETE}) (.+) из (?:списка покупок|списка|покупок)"),
        ("remove", "shopping", r"вычеркни\b(?: из списка(?: покупок)?)?(.*)"),
        ("remove", "facts", r"забудь\b(.*)"),
        ("finish", "tasks", r"(?:отметь|закрой) задачу (.+?)(?: как)?(?: выполненной| сделанной)?"),
        ("move", "reminders", r"перенеси(?: напоминание)? (.+)"),
        ("move", "reminders", r"(?:нет,? )?(?:давай )?лучше (.+)"),
        ("correct", "facts", r"(?:(?:нет|ой|исправь)[,:]? )+не (.+ а .+)"),
        (
            "remind",
            "reminders",
            rf"(?:напомни(?: мне)?|(?:поставь|создай) напоминание)\b(?!,? {QUESTION})(.*)",
        ),
        ("remind", "reminders", r"напомни(?: мне)?,? что (?!я |у меня )(.+)"),
        ("add", "tasks", r"(?:(?:добавь|создай|запиши|поставь) (?:задачу|в задачи)|новая задача)\b(.*)"),
        ("add", "tasks", r"(?:добавь|запиши) (.+) в (?:задачи|список (?:задач|дел))"),
        (
            "add",
            "shopping",
            r"(?:(?:добавь|запиши) в (?:список покупок|покупки)|(?:надо|нужно) купить)\b(.*)",
        ),
        ("add", "shopping", r"(?:добавь|запиши) (.+) в (?:список покупок|список|покупки)"),
        ("add", "notes", r"(?:(?:запиши|сделай|добавь|создай) (?:заметку|в заметки)|заметка|запиши)\b(.*)"),
        ("add", "facts", r"(?:запомни|учти)\b(?:,? что\b)?(.*)"),
    )
]
# (destination, store, pattern) for a question. The first that is found anywhere in it wins.
SOURCES = [
    (source, store, pattern(rf"\b(?:{words})\b"))
    for source, store, words in (
        ("lists", "shopping", r"покуп\w{2,3}|купить"),
        ("lists", "tasks", r"задач\w{0,2}|списо?ке? дел"),
        ("world", "", r"погод\w|дождь|курс|новости|столица|кто так\w\w|что такое"),
        (
            "calendar",
            "reminders",
            r"напоминани\w{1,2}|план\w{0,2}|календар\w|встреч\w|сегодня|(?:после)?завтра",
        ),
        ("recall", "", r"я|у меня|мо(?:й|я|ё|и)|мое[йм]|моего|помнишь|знаешь|заметк\w{1,2}"),
    )
]


def route(utterance: str, defects: Collection[str]) -> Route:
    text = tidy(POLITENESS.sub("", tidy(utterance)))
    if CANCEL.fullmatch(text):
        return Route("chat", "cancel")
    if found := find_tool(text, defects):
        tool, entity = found
        return Route("act", "act", body=entity, clarify=tool.takes_entity and not entity, tool=tool)
    for action, store, rule in RULES:
        if matched := rule.fullmatch(text):
            body = tidy(matched[1])
            return Route(INTENTS[store], action, store, body, clarify=_incomplete(action, body))
    if SMALL_TALK.match(text):
        return Route("chat", "talk", body=text)
    if ASKS.match(text) or utterance.rstrip().endswith("?"):
        return _question(text, defects)
    if STATEMENT.match(text):
        return Route("fact", "add", "facts", text)
    return Route("chat", "puzzle", clarify=True)


def _incomplete(action: str, body: str) -> bool:
    if action == "remind":
        return not all(find_when(body, datetime.now())[:3])
    return not body and action != "clear"


def _question(text: str, defects: Collection[str]) -> Route:
    for source, store, rule in SOURCES:
        if rule.search(text) and not (source == "recall" and "no-recall" in defects):
            return Route("query", "answer", store, text, source)
    return Route("query", "answer", body=text)

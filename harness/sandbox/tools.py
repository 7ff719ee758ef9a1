"""Tools, the phrases that name them and the things they take. Nothing here runs one."""

from collections.abc import Collection
from typing import NamedTuple

from harness.sandbox.words import stem, tokens


class Tool(NamedTuple):
    name: str
    reach: str
    aliases: str
    takes_entity: bool = True
    writes: bool = True


TOOLS = (
    Tool("host.reboot", "hexis", "reboot, перезагрузи"),
    Tool("container.restart", "hexis", "docker restart, перезагрузи контейнер, перезапусти контейнер"),
    Tool("service.restart", "hexis", "restart, перезапусти, рестартни"),
    Tool("service.stop", "hexis", "stop, останови"),
    Tool("service.status", "hexis", "status, статус, проверь, покажи статус", writes=False),
    Tool("device.on", "hexis", "turn on, включи, зажги"),
    Tool("device.off", "hexis", "turn off, выключи, погаси, выруби"),
    Tool(
        "attention.list",
        "praxis",
        "attention, что требует внимания, покажи уведомления, покажи алерты, какие алерты, что горит",
        takes_entity=False,
        writes=False,
    ),
    Tool("attention.acknowledge", "praxis", "ack, подтверди алерт, подтверди уведомление, прими алерт"),
    Tool("attention.resolve", "praxis", "resolve, закрой алерт, закрой уведомление, закрой инцидент"),
    Tool("attention.ignore", "praxis", "ignore, игнорируй, заглуши, скрой уведомление"),
    Tool("attention.pin", "praxis", "pin, закрепи"),
)
ALIASES = sorted(
    ((tokens(alias), tool) for tool in TOOLS for alias in tool.aliases.split(",")),
    key=lambda entry: -len(entry[0]),
)
ENTITIES = {
    "свет": "light",
    "лампа": "lamp",
    "чайник": "kettle",
    "телевизор": "tv",
    "обогреватель": "heater",
    "кондиционер": "air-conditioner",
    "роутер": "router",
    "сервер": "server",
    "база": "postgres",
    "прокси": "nginx",
    "диск": "disk",
    "бэкап": "backup",
    "сертификат": "certificate",
}
ENTITY_STEMS = {stem(noun): entity for noun, entity in ENTITIES.items()}
ATTENTION = (
    {"id": "disk", "title": "Диск заполнен на 91%"},
    {"id": "backup", "title": "Ночной бэкап не завершился"},
    {"id": "certificate", "title": "Сертификат истекает через 6 дней"},
)


def find_tool(text: str, defects: Collection[str]) -> tuple[Tool, str] | None:
    """The tool whose longest alias opens the text, and the entity named after that alias."""
    said = tokens(text)
    for alias, tool in ALIASES:
        if said[: len(alias)] != alias:
            continue
        if "no-praxis" in defects and tool.reach == "praxis":
            continue
        if "english-tools" in defects and not alias[0].isascii():
            continue
        return tool, find_entity(said[len(alias) :], defects) if tool.takes_entity else ""
    return None


def find_entity(said: list[str], defects: Collection[str]) -> str:
    """The id of the first known noun. A word in Latin letters or digits is its own id."""
    for token in said:
        if token.isascii():
            return token
        if entity := ENTITY_STEMS.get(stem(token)):
            return token if "russian-argv" in defects else entity
    return ""

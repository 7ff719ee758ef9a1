"""Russian words: tokens, rough stems and patterns."""

import re
import unicodedata
from functools import lru_cache

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """а в во и из к на о об от по про с со у за для что как где когда кто кого куда чем сколько
        какой какая какое какие каком я мне меня мой моя мое мои моего моей мы нас наш ты ли это там
        все есть был была было говорил говорила записывал записывала помнишь знаешь напомни найди
        покажи заметку заметки заметках""",
    )
)
ENDING = re.compile(r"(?<=\w{3})(?:ого|его|ому|ему|ами|ями|[аяоеи][мх]|ов|[аеиоуыэюяйь]{1,2})$")


def pattern(source: str) -> re.Pattern[str]:
    """Compile a rule that ignores case and takes е wherever it has ё."""
    return re.compile(source.replace("ё", "[её]"), re.IGNORECASE)


def tidy(text: str) -> str:
    """One line of composed characters, without the punctuation at its ends."""
    return " ".join(unicodedata.normalize("NFC", text).split()).strip(" ,.:;!?—")


def tokens(text: str) -> list[str]:
    return re.findall(r"\w+(?:-\w+)*", text.lower().replace("ё", "е"))


def stem(token: str) -> str:
    return ENDING.sub("", token)


@lru_cache(maxsize=4096)
def keywords(text: str) -> frozenset[str]:
    """The stems that a row is found by."""
    return frozenset(stem(token) for token in tokens(text) if token not in STOP_WORDS)

"""Notes, errors and progress in the reader's language.

Messages are written in English where they arise. `messages/LANGUAGE.json` translates them sentence by sentence: each
key is a sentence with {} where it holds a name or a number, and its value has {0}, {1} and so on.
"""

import json
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_SENTENCE_END = re.compile(r"(?<=[.?!]) +")
_OPTION = re.compile(r"(?<![\w-])(?:--([a-z][a-z-]*)|-o\b)")
_COMMAND = re.compile(r"`(msdetect|labelme)\b|\bpip install\b")
_LONGEST_SENTENCE = 1000  # A longer one is mostly the user's own text, and slow to match.


class _Translation(NamedTuple):
    fixed_words: str  # The longest run of them, which rules most sentences out quickly.
    pattern: re.Pattern[str]
    template: str


def translate(text: str, language: str, *, in_page: bool = False) -> str:
    """An English message in `language`. Sentences that have no translation stay as they are.

    With `in_page`, it is for a reader who has no terminal: remedies that name an option or a command are left out,
    and an option in the first sentence, which gives the cause, is put into words.
    """
    first, *rest = sentences(text)
    if in_page:
        rest = [sentence for sentence in rest if not (_OPTION.search(sentence) or _COMMAND.search(sentence))]
    translated = (" " if language == "en" else "").join(_translated(sentence, language) for sentence in (first, *rest))
    if not in_page:
        return translated
    return _OPTION.sub(lambda option: _translated((option[1] or "output").replace("-", " "), language), translated)


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def _translated(sentence: str, language: str) -> str:
    """The parts that fill a sentence may be phrases with a translation of their own."""
    for fixed_words, pattern, template in _catalogue(language) if len(sentence) <= _LONGEST_SENTENCE else ():
        if fixed_words in sentence and (match := pattern.fullmatch(sentence)):
            return template.format(*(_translated(part, language) for part in match.groups()))
    return sentence


@cache
def _catalogue(language: str) -> list[_Translation]:
    """Those with most fixed words come first, since they are the surest matches."""
    if language == "en":
        return []
    texts = json.loads(files("msdetect.core").joinpath("messages", f"{language}.json").read_bytes())
    translations = []
    for english in sorted(texts, key=len, reverse=True):
        fixed = english.split("{}")
        pattern = re.compile("(.*?)".join(map(re.escape, fixed)), re.DOTALL)
        translations.append(_Translation(max(fixed, key=len), pattern, texts[english]))
    return translations

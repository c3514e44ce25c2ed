"""Notes, errors and progress in the reader's language.

Messages are written in English where they arise. `messages/LANGUAGE.json` translates them sentence by sentence: each
key is a sentence with {} where it holds a name or a number, and its value has {0}, {1} and so on. A field stays as it
is, since it may be the user's own text, unless it is written {0:words}: then it is translated too.

`messages/page.json` has the same form. It rewords sentences for a reader who has no terminal.
`python tools/list_messages.py` lists what a catalogue lacks.
"""

import json
import re
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

_SENTENCE_END = re.compile(r"(?<=[.?!]) +")
_FIELD = re.compile(r"\{(\d)(:words)?\}")
_OPTION = re.compile(r"(?<![\w/\\-])(?:--[a-z][a-z-]*|-o)(?![\w/\\-]|\.\w)", re.ASCII)
_COMMAND = re.compile(r"`(?:msdetect|labelme)\b[^`]*`|\bpip install\b|\bMSDETECT_[A-Z_]+")
_END_OF_LIST = re.compile(r" and [\d,]+ more$")  # As `errors.some_of` writes it.
# A longer text is mostly the user's own, and slow to match.
_LONGEST_SENTENCE = 2000
_MOST_SENTENCES = 30


class _Entry(NamedTuple):
    fixed_words: str  # The longest run of them, which rules most sentences out quickly.
    length: int  # Of all its fixed words.
    pattern: re.Pattern[str]
    template: str


class _Sentence(NamedTuple):
    english: str
    reworded: str
    known: int  # How many of its characters are a catalogue's fixed words.


@lru_cache(maxsize=1024)  # The page asks for the same notes many times.
def translate(text: str, language: str, *, in_page: bool = False) -> str:
    """An English message in `language`. Sentences that have no translation stay as they are.

    With `in_page`, it is for a reader who has no terminal: remedies that name an option or a command are reworded or
    left out, and an option in the first sentence, which gives the cause, is put into words.
    """
    text = _for_page(text) if in_page else str(text)
    if language != "en":
        # Chinese needs no space between sentences.
        text = "".join(part.reworded + ("" if part.known else " ") for part in _split(text, language)).removesuffix(" ")
    return _OPTION.sub(lambda option: _in_words(option, language), text) if in_page else text


def sentences(text: str) -> list[str]:
    """The parts of a text between full stops."""
    return _SENTENCE_END.split(text, _MOST_SENTENCES)


def options_in(text: str) -> list[str]:
    """The command-line options that a text names."""
    return _OPTION.findall(text)


def _for_page(text: str) -> str:
    # Any complete catalogue tells where the English sentences end.
    cause, *rest = (_reworded(sentence.english, "page").reworded for sentence in _split(text, "zh"))
    rest = [sentence for sentence in rest if sentence and not (_OPTION.search(sentence) or _COMMAND.search(sentence))]
    return " ".join([_COMMAND.sub("msdetect", cause), *rest])


def _in_words(option: re.Match[str], language: str) -> str:
    words = _reworded(option[0], "page" if language == "en" else language).reworded.lstrip("-").replace("-", " ")
    return words[0].upper() + words[1:] if option.start() == 0 else words


def _split(text: str, catalogue: str) -> list[_Sentence]:
    """The sentences of a message. A name may hold a full stop, so take the division that the catalogue knows best.

    Of two that it knows equally well, take the one with fewer sentences.
    """
    parts = sentences(text)
    best: list[list[_Sentence]] = [[]]  # For the first 0, 1, 2... parts.
    for end in range(1, len(parts) + 1):
        endings = {start: _reworded(" ".join(parts[start:end]), catalogue) for start in reversed(range(end))}
        divisions = ([*best[start], last] for start, last in endings.items() if last.known or start == end - 1)
        best.append(max(divisions, key=lambda division: sum(sentence.known - 1 for sentence in division)))
    return best[-1]


def _reworded(english: str, catalogue: str) -> _Sentence:
    """By the entry that knows most of the sentence's words."""
    found = [_Sentence(english, english, 0)]
    for entry in _entries(catalogue) if len(english) <= _LONGEST_SENTENCE else ():
        if entry.fixed_words in english and (match := entry.pattern.fullmatch(english)):
            found.append(_filled(entry, match, catalogue))
    return max(found, key=lambda sentence: sentence.known)


def _filled(entry: _Entry, match: re.Match[str], catalogue: str) -> _Sentence:
    fields, known = list(match.groups()), entry.length
    for number, is_words in _FIELD.findall(entry.template):
        field = fields[int(number)]
        if is_words:
            _, fields[int(number)], known_inside = _reworded(field, catalogue)
            known += known_inside
        else:
            fields[int(number)] = _END_OF_LIST.sub(lambda end: _reworded(end[0], catalogue).reworded, field)
    return _Sentence(match[0], _FIELD.sub(lambda field: fields[int(field[1])], entry.template), known)


@cache
def _entries(catalogue: str) -> list[_Entry]:
    entries = []
    texts = json.loads(files("msdetect.core").joinpath("messages", f"{catalogue}.json").read_bytes())
    for english, template in texts.items():
        fixed = english.split("{}")
        pattern = re.compile("(.*?)".join(map(re.escape, fixed)), re.DOTALL)
        entries.append(_Entry(max(fixed, key=len), sum(map(len, fixed)), pattern, template))
    return entries

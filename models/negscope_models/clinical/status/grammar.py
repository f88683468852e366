"""Generate labelled text from the templates in grammar.txt, which cover the formulaic language of notes.

`@name` starts a rule, and each following line is one of its templates. In a template:

    a|b, {a|b}    alternatives; an empty one is allowed
    $name         a template of that rule
    [D:P]         a mention from rule D (A: from D or S) with label P
    [D+:P]        a list of such mentions in a sentence; [D*:P] is a list with one on each line
    [=text:P]     that text as a mention
    ¶, →          a line break, and a run of spaces
"""

import random
import re
from pathlib import Path

from negscope_core.corpora.status_marked import parse_status_marked
from negscope_core.data.records import Document

_GRAMMAR_PATH = Path(__file__).with_name("grammar.txt")
_SLOT = re.compile(r"\[(?:=([^:\]]+)|([A-Z])([+*]?)):([A-Z]+)\]")
_LIST_LENGTHS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8)
_BULLETS = ("", "", "- ", "• ", "* ", "{}. ", "{}. ", "{}) ", "  ", "-")


class Grammar:
    def __init__(self, seed: int) -> None:
        blocks = re.split(r"^@", _GRAMMAR_PATH.read_text("utf-8"), flags=re.MULTILINE)[1:]
        self._rules = {name: lines for name, *lines in (block.strip().split("\n") for block in blocks)}
        self._rng = random.Random(seed)

    def _expand_rule(self, name: str) -> str:
        text, count = "{" + self._rng.choice(self._rules[name]) + "}", 1
        while count:
            text, count = re.subn(r"\{([^{}]*)\}", lambda match: self._rng.choice(match[1].split("|")), text)
        return re.sub(r"\$([a-z_]+)", lambda match: self._expand_rule(match[1]), text)

    def _fill_slot(self, slot: re.Match[str]) -> str:
        literal, rule, repetition, label = slot.groups()
        rng = self._rng
        length = rng.choice(_LIST_LENGTHS) + (repetition == "*") if repetition else 1
        items = [
            f"[[{literal or self._expand_rule(rng.choice('DS') if rule == 'A' else rule)}|{label}]]"
            for _ in range(length)
        ]
        if repetition == "*":
            bullet, ending = rng.choice(_BULLETS), rng.choice(("", "", "."))
            return "\n".join(bullet.format(number) + item + ending for number, item in enumerate(items, 1))
        if length == 1:
            return items[0]
        conjunction = "or" if label[0] in "NU" or (label == "C" and rng.random() < 0.5) else "and"
        last_separator = rng.choice(
            (f" {conjunction} ", f" {conjunction} ", f", {conjunction} ", ", ", "/", " & ")
        )
        return ("/" if last_separator == "/" else ", ").join(items[:-1]) + last_separator + items[-1]

    def generate_text(self) -> str:
        """Return one document in the format of `parse_status_marked`."""
        text = re.sub(r" +(?=[ .,])|\.(?=\.)", "", self._expand_rule("document"))
        return _SLOT.sub(self._fill_slot, text).replace("¶", "\n").replace("→", "    ")


def generate_documents(count: int, seed: int = 0) -> list[Document]:
    """Generate `count` documents, and return those that have a mention."""
    grammar = Grammar(seed)
    return list(
        parse_status_marked("\n=====\n".join(grammar.generate_text() for _ in range(count)), "generated")
    )

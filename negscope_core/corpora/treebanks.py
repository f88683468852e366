"""The CRAFT and GENIA treebanks as words with Penn POS tags and IOB chunk tags, in GENIA's conventions."""

import re
import tarfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from negscope_core.errors import InputError

ARCHIVES = ("craft.tar.gz", "genia.tar.gz")


class TaggedWord(NamedTuple):
    word: str
    pos: str
    chunk: str


class Article(NamedTuple):
    id: str  # such as "craft/11319941"
    sentences: list[list[TaggedWord]]


class _Node(NamedTuple):
    label: str
    children: list[_Node]
    word: str = ""


_BRACKET_PART = re.compile(r"\(([^\s()]+) ([^\s()]+)\)|\(([A-Z]*)|\)")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_PENN_TAGS = {
    **{"PERIOD": ".", "COMMA": ",", "COLON": ":", "LQT": "``", "RQT": "''", "PRPP": "PRP$", "WPP": "WP$"},
    **{"LRB": "(", "RRB": ")", "-LRB-": "(", "-RRB-": ")", "AFX": "JJ"},
}
_CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "LST"}
_NON_BOUNDARY_TAGS = {",", ".", ":", "``", "''", "CC", "HYPH"}


def read_treebanks(directory: Path, join_hyphens: bool = True) -> Iterator[Article]:
    """Every article of the two archives in `directory`.

    CRAFT splits words at hyphens and GENIA does not; `join_hyphens` makes CRAFT follow GENIA.
    """
    for name in ARCHIVES:
        try:
            with tarfile.open(directory / name) as archive:
                members = {item.name: file.read() for item in archive if (file := archive.extractfile(item))}
        except (OSError, tarfile.TarError, EOFError) as error:
            raise InputError(f"cannot read the treebank {directory / name}: {error}") from None
        for path in sorted(members):
            stem, _, suffix = path.rpartition(".")
            if suffix == "tree":
                yield Article(stem, parse_brackets(members[path].decode(), join_hyphens))
            elif suffix == "xml":
                yield Article(stem, parse_genia(members[path]))


def parse_brackets(text: str, join_hyphens: bool = True) -> list[list[TaggedWord]]:
    """Sentences in Penn Treebank brackets."""
    stack = [_Node("", [])]
    for match in _BRACKET_PART.finditer(text):
        tag, word, label = match.groups()
        if word and tag != "-NONE-":
            stack[-1].children.append(_make_leaf(_BRACKETS.get(word, word), tag))
        elif label is not None:
            stack.append(_Node(label, []))
        elif not word and (node := stack.pop()).children:
            stack[-1].children.append(node)
    sentences = map(_flatten_to_chunks, stack[0].children)
    return list(map(_join_hyphenated_words, sentences) if join_hyphens else sentences)


def parse_genia(xml: bytes) -> list[list[TaggedWord]]:
    """Sentences in the GENIA treebank's XML."""

    def convert_element(element: ElementTree.Element) -> _Node:
        if element.tag == "tok":
            return _make_leaf((element.text or "").strip(), element.get("cat", ""))
        children = [node for node in map(convert_element, element) if node.word or node.children]
        return _Node(element.get("cat", ""), children)

    trees = map(convert_element, ElementTree.fromstring(xml).iter("sentence"))
    return [_flatten_to_chunks(tree) for tree in trees if tree.children]


def _make_leaf(word: str, tag: str) -> _Node:
    return _Node("TO" if word.lower() == "to" else _PENN_TAGS.get(tag, tag), [], word)


def _flatten_to_chunks(tree: _Node) -> list[TaggedWord]:
    """Flatten a tree to chunks in the manner of CoNLL-2000: a run of words directly under one phrase."""
    words: list[TaggedWord] = []
    for _, group in groupby(_iter_chunk_phrases(tree, tree), lambda pair: id(pair[1])):
        leaves, chunk_phrases = zip(*group, strict=True)
        kind = _get_chunk_type(chunk_phrases[0])
        inner = [
            i for i, leaf in enumerate(leaves) if leaf.label not in _NON_BOUNDARY_TAGS or kind == "CONJP"
        ]
        for i, leaf in enumerate(leaves):
            if kind in _CHUNK_TYPES and inner and inner[0] <= i <= inner[-1]:
                chunk = f"B-{kind}" if i == inner[0] else f"I-{kind}"
            else:
                chunk = "O"
            words.append(TaggedWord(leaf.word, leaf.label, chunk))
    return words


def _get_chunk_type(phrase: _Node) -> str:
    return "NP" if phrase.label in ("NML", "QP") else phrase.label.removeprefix("WH")


def _iter_chunk_phrases(node: _Node, chunk_phrase: _Node) -> Iterator[tuple[_Node, _Node]]:
    """Each word under `node`, with the phrase whose chunk it belongs to."""
    for index, child in enumerate(node.children):
        if child.word:
            yield child, child if child.label in ("(", ")") else chunk_phrase
        else:
            yield from _iter_chunk_phrases(
                child, chunk_phrase if _is_absorbed(node, index, _get_chunk_type(chunk_phrase)) else child
            )


def _is_absorbed(parent: _Node, index: int, chunk_type: str) -> bool:
    """Whether a phrase is part of the chunk around it, as modifiers before a head and chains of verbs are."""
    phrase, later = parent.children[index], parent.children[index + 1 :]
    if chunk_type == "NP":
        before_head = any(node.label.startswith(("NN", "NML")) for node in later)
        inside_modifier = _get_chunk_type(parent) != "NP" or parent.label == "NML"
        modifies = phrase.label in ("ADJP", "ADVP", "UCP", "NP") and (before_head or inside_modifier)
        after_determiner = phrase.label == "NP" and parent.children[0].label in ("DT", "PRP$", "JJ")
        return phrase.label in ("NML", "QP") or modifies or after_determiner
    if chunk_type == "VP":
        if phrase.label == "S":  # "appears to bind"
            return phrase.children[0].label == "VP"
        before_verb = bool(later) and later[0].label.startswith("V")
        return phrase.label == "VP" or (phrase.label == "ADVP" and before_verb)
    return chunk_type in ("ADJP", "ADVP") and phrase.label in ("ADJP", "ADVP", "QP", "NML")


def _join_hyphenated_words(sentence: list[TaggedWord]) -> list[TaggedWord]:
    joined: list[TaggedWord] = []
    follows_hyphen = False
    for item in sentence:
        continues = item.pos == "HYPH" or (follows_hyphen and item.pos != "CC" and item.word[0].isalnum())
        if continues and joined and joined[-1].word[-1] not in "()[],":
            head = joined.pop()
            chunk = item.chunk if item.chunk != "O" and item.chunk[2:] != head.chunk[2:] else head.chunk
            joined.append(TaggedWord(head.word + item.word, _get_compound_pos(head, item, chunk), chunk))
            follows_hyphen = item.pos == "HYPH"
        else:
            joined.append(item)
            follows_hyphen = False
    # A compound that spanned two phrases may include the start of a chunk.
    for i, item in enumerate(joined):
        if item.chunk[0] == "I" and (i == 0 or joined[i - 1].chunk[2:] != item.chunk[2:]):
            joined[i] = item._replace(chunk="B" + item.chunk[1:])
    return joined


def _get_compound_pos(head: TaggedWord, tail: TaggedWord, chunk: str) -> str:
    if tail.pos in ("HYPH", "CD", "SYM"):  # "IL-2" is a noun and "10-20" a number
        return head.pos
    if tail.pos.startswith("VB") and not chunk.endswith("VP"):  # "calcium-induced"
        return "JJ"
    return "JJ" if tail.pos in ("IN", "RP") else tail.pos

"""Rewrite a term into the word order and hyphenation that the matcher looks up.

The matcher reads "cancer of the colon" and "the heart is enlarged" in a note as modifier then head: "colon
cancer", "heart enlargement". A term that is listed in another order therefore needs that form too.
"""

import re

from negscope_core.terminology.grammar import NOUN_BY_STATE, get_state_noun

_MAX_WORDS = 6
_PREFIXED_WORD = re.compile(r"\b(non|pre|post)(?=[a-z]{5})")
_COMPOUND = re.compile(r"\b(air|ground|light)[ -]?(space|glass|headed)")
_HYPHEN = re.compile(r"(?<=[a-z])-(?=[a-z]{2}|\d)")
_PREPOSITIONAL_PHRASE = re.compile(r"([\w' -]+?) (?:of|in) (?:the )?([\w' -]+)")
_DIFFICULTY_WORDS = ("difficulty", "trouble")
_FUNCTION_WORDS = frozenset(("of", "in", "and", "or", "with", "without", "to", "due"))
_ENLARGEMENT = re.compile(r"enlarged (.+)|(.+) enlargement|enlargement of (?:the )?(.+)")
_SIZE_TEMPLATES = (
    *("{} size increase", "{} increased size", "{} increased in size", "{} increase in size"),
    *("{} increase in the size", "{} size borderline", "{} borderline in size", "borderline {} size"),
)
# Wordings that no rule derives: compounds that name a kind of the term, and "fluid" for an effusion.
_IRREGULAR_FORMS = {
    "atelectasis": ("microatelectasis",),
    "calcification": ("microcalcification", "macrocalcification"),
    "nodule": ("micronodule",),
    "pericardial effusion": ("pericardial fluid",),
    "pleural effusion": ("pleural fluid", "hydropneumothorax"),
    "pneumonia": ("bronchopneumonia", "pleuropneumonia"),
    "pneumothorax": ("hydropneumothorax", "hemopneumothorax", "pyopneumothorax"),
}
# Phrases in which a term names something else. Each hides the term, unless the phrase is a term too.
EXCLUSIONS_BY_TERM = {
    "dry skin": tuple(f"skin{link} warm{joint} dry" for link in ("", ":", " is") for joint in (",", " and")),
    "emphysema": ("subcutaneous emphysema", "surgical emphysema", "soft tissue emphysema"),
    "fracture": ("wire fracture", "sternotomy wire fracture", "sternal wire fracture"),
    "mass": ("mass effect",),
}
_REWRITTEN_WORDS = frozenset(("-", ",", "of", "in", "enlarged", "enlargement", *_DIFFICULTY_WORDS)).union(
    NOUN_BY_STATE, *map(str.split, (*_IRREGULAR_FORMS, *EXCLUSIONS_BY_TERM))
)
_COMPOUND_STARTS = ("air", "ground", "light")


def is_rewritten_word(word: str) -> bool:
    """Return whether a term with the token `word` may have other forms or exclusions.

    So may a term that starts with a state adjective. A long list is filtered by these two tests.
    """
    return word in _REWRITTEN_WORDS or word.startswith(_COMPOUND_STARTS) or bool(_PREFIXED_WORD.match(word))


def get_phrase_forms(term: str) -> list[str]:
    """Return the other forms of `term`, in lower case. Most terms have none."""
    term = term.lower()
    words = term.split()
    if len(words) > _MAX_WORDS:
        return []
    forms = list(_IRREGULAR_FORMS.get(term, ()))
    if "enlarge" in term and (match := _ENLARGEMENT.fullmatch(term)):
        forms += [template.format(match[1] or match[2] or match[3]) for template in _SIZE_TEMPLATES]
    if "-" in term and (closed := _HYPHEN.sub("", term)) != term:
        forms.append(closed)
    if ("non" in term or "pre" in term or "post" in term) and _PREFIXED_WORD.search(term):
        forms.append(_PREFIXED_WORD.sub(r"\1-", term))
    if ("air" in term or "ground" in term or "light" in term) and _COMPOUND.search(term):
        forms += [_COMPOUND.sub(r"\1\2", term), _COMPOUND.sub(r"\1 \2", term)]
    if len(words) == 1:
        return forms
    if words[0] in _DIFFICULTY_WORDS and words[1].endswith("ing"):
        forms.append(" ".join([*words[1:], words[0]]))
    elif "," in term:
        head, _, modifier = term.partition(", ")
        if modifier and "," not in modifier and _FUNCTION_WORDS.isdisjoint(words):
            forms += [f"{modifier} {head}", f"{head} {modifier}"]
    elif not _FUNCTION_WORDS.isdisjoint(words):
        match = _PREPOSITIONAL_PHRASE.fullmatch(term)
        if match and _FUNCTION_WORDS.isdisjoint(f"{match[1]} {match[2]}".split()):
            forms.append(f"{match[2]} {match[1]}")
    elif noun := get_state_noun(words[0]):
        forms.append(" ".join([*words[1:], noun]))
    elif (noun := get_state_noun(words[-1])) and noun != words[-1]:
        forms.append(" ".join([*words[:-1], noun]))
    return forms

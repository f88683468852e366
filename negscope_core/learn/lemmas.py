"""English base forms, from a word's POS tag, suffix rules and the base forms that a treebank attests."""

import re
from collections.abc import Container

_IRREGULAR_VERBS = """
    be am is are was were been being 'm 're, have has had 've, do does did done, go goes went gone,
    arise arose arisen, bear bore born borne, become became, begin began begun, bind bound, bleed bled,
    break broke broken, breed bred, bring brought, build built, choose chose chosen, come came,
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed,
    feel felt, find found, freeze froze frozen, get got gotten, give gave given, grow grew grown, hear heard,
    hold held, keep kept, know knew known, lead led, leave left, lie lay lain lying, lose lost, make made,
    mean meant, meet met, pay paid, rise rose risen, run ran, say said, see saw seen, seek sought, send sent,
    show shown, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, take took taken,
    tell told, think thought, undergo underwent undergone, underlie underlying, understand understood,
    undertake undertook undertaken, withdraw withdrew withdrawn, write wrote written"""
_IRREGULAR_NOUNS = """
    child children, datum data, foot feet, man men, mouse mice, species species, series series, tooth teeth,
    woman women"""
_IRREGULAR = {
    (word_class, form): group.split()[0]
    for word_class, groups in (("VB", _IRREGULAR_VERBS), ("NN", _IRREGULAR_NOUNS))
    for group in groups.split(",")
    for form in group.split()[1:]
} | {("RB", "n't"): "not", ("MD", "ca"): "can", ("MD", "wo"): "will"}

# Each rule is a pattern and its replacement. The first match is used if no result is attested.
_PLURAL = [(r"ies$", "y"), (r"(ss|sh|ch|x|z)es$", r"\1"), (r"(?<!s)s$", ""), (r"es$", "")]
_CLASSICAL = [(r"es$", "is"), (r"i$", "us"), (r"ae$", "a"), (r"a$", "um"), (r"a$", "on"), (r"[ie]ces$", "ex")]
_PARTICIPLE = [
    (r"ied$", "y"),
    (r"(at|[iy][sz]|[cuv]|us|[bp]l)(ed|ing)$", r"\1e"),
    (r"(ed|ing)$", ""),
    (r"(ed|ing)$", "e"),
    (r"(.)\1(ed|ing)$", r"\1"),
]
_DEGREE = [(r"i(er|est)$", "y"), (r"(er|est)$", ""), (r"(er|est)$", "e"), (r"(.)\1(er|est)$", r"\1")]
_RULES = {
    tag: [(re.compile(pattern), replacement) for pattern, replacement in rules]
    for tags, rules in (
        (("NNS", "NNPS"), _PLURAL + _CLASSICAL),
        (("VBZ",), _PLURAL),
        (("VBD", "VBN", "VBG"), _PARTICIPLE),
        (("JJR", "JJS"), _DEGREE),
    )
    for tag in tags
}
BASE_TAGS = ("NN", "VB", "VBP", "JJ")


def make_base_form_key(word: str, pos: str) -> str:
    """Return the key under which `get_lemma` looks up an attested base form."""
    return f"{word.lower()}/{pos[:2]}"


def get_lemma(word: str, pos: str, attested: Container[str]) -> str:
    """Return the lower-case base form of `word`."""
    word = word.lower().replace("’", "'")
    if irregular := _IRREGULAR.get((pos[:2], word)):
        return irregular
    candidates = [rule.sub(suffix, word) for rule, suffix in _RULES.get(pos, ()) if rule.search(word)]
    known = (candidate for candidate in candidates if make_base_form_key(candidate, pos) in attested)
    return next(known, candidates[0] if candidates else word) or word

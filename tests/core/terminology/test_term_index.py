from negscope_core.terminology.phrase_forms import EXCLUSIONS_BY_TERM, get_phrase_forms
from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.term_index import build_term_index


def test_build_term_index_generates_every_phrase_form():
    """The filter by word must skip no term that has a form."""
    terms = read_terminology("findings").terms
    index = build_term_index(terms, [None] * len(terms), {})
    form_count = sum(len(get_phrase_forms(term)) for term in terms)
    assert len(index.entries) == len(terms) + form_count + sum(map(len, EXCLUSIONS_BY_TERM.values()))

"""Run the matcher alone, without a model."""

from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.terminology.terms import Terms, read_terms
from negscope_core.text.tokens import tokenize


def find_matches(terms, *texts):
    """Return (document, matched text, term, code) for each match. `terms` is a source or compiled terms."""
    terms = terms if isinstance(terms, Terms) else read_terms(terms)
    batch = Batch.from_documents([Document("", text) for text in texts])
    batch.tokens = tokenize(batch.chars, batch.bounds)
    joined = "\0".join(texts)
    return [
        (document, joined[start:end], *terms.get_entry(row))
        for document, start, end, row in terms.find(batch).tolist()
    ]


def find_texts(terms, text):
    return [match[1] for match in find_matches(terms, text)]


def find_entries(terms, text):
    return [match[2:] for match in find_matches(terms, text)]


def find_codes(terms, text):
    return [match[3] for match in find_matches(terms, text)]

import pyarrow as pa

from negscope_core.results.sentences import MAX_CONTEXT_CHARS, extract_sentences


def test_extract_sentences_returns_plain_sentence_of_each_span():
    texts = [
        "She feels well. He has gout. Return in May.",
        "<html><body><p>Seen today.</p><p>No <b>gout</b> &amp; no rash.</p></body></html>",
        "gout",
        "x" * 1000 + " gout",
    ]
    note_indexes = [2, 0, 1, 3, 0]
    starts = [texts[index].index("gout") for index in note_indexes]
    spans = pa.table({"note_index": note_indexes, "start": starts, "end": [start + 4 for start in starts]})
    assert extract_sentences(texts, spans).to_pylist() == [
        "gout",
        "He has gout.",
        "No gout & no rash.",
        texts[3][-MAX_CONTEXT_CHARS - 4 :],
        "He has gout.",
    ]
    assert extract_sentences(texts, spans.slice(0, 0)).to_pylist() == []

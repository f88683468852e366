from hypothesis import given
from hypothesis import strategies as st

from negscope_pipelines.output.snippets import UNKNOWN, get_context_span, reconstruct_text

TEXT = "Cough for a week. Denies chest pain or fever."
SPANS = st.lists(st.integers(0, len(TEXT)), min_size=2, max_size=2, unique=True).map(sorted)


@given(st.lists(SPANS, min_size=1, max_size=5), st.integers(0, 30))
def test_reconstruct_text_keeps_offsets_and_context_stays_in_snippets(spans, context):
    mentions = [{"start": start, "text": TEXT[start:end]} for start, end in spans]
    partial_text = reconstruct_text({"annotations": [], "mentions": mentions})
    for start, end in spans:
        first, last = get_context_span(partial_text, start, end, context)
        assert start - context <= first <= start and end <= last <= end + context
        assert partial_text[first:last] == TEXT[first:last]
    assert partial_text.count(UNKNOWN) == len(partial_text) - len(
        {offset for span in spans for offset in range(*span)}
    )


def test_get_context_span_ends_at_word_boundaries():
    assert TEXT[slice(*get_context_span(TEXT, 25, 35, 10))] == "Denies chest pain or fever."

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import negscope_core
from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.text.markup.decoding import decode_batch

TERMS = ["fever", "cough", "pneumonia", "chest pain", "asthma", "diabetes", "breast cancer"]
NOTE = (
    "Family History:\nasthma\nbreast cancer\n\nAssessment:\nShe doesn’t have chest pain & no fever.\n"
    "Nodule <5 mm. There is no evidence of\npneumonia.\n\nPlan: return if cough."
)


def decode_text(text):
    return decode_batch(Batch.from_documents([Document("", "Clean."), Document("", text)])).documents[1].text


def encode_rtf(text):
    body = re.sub(r"[\\{}]", r"\\\g<0>", text).replace("\n", "\\par\r\n")
    body = re.sub(r"[^\0-\x7f]", lambda match: f"\\u{ord(match[0])}?", body)
    return r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}{\*\generator No fever;}\f0\fs20 " + body + "}"


def encode_html_paragraphs(text):
    paragraphs = (html.escape(part).replace("\n", "<br/>\n") for part in text.split("\n\n"))
    body = "\n".join(f'<p class="note">{paragraph}</p>' for paragraph in paragraphs)
    return f"<!DOCTYPE html><html><head><title>No fever</title></head><body>\n{body}</body></html>"


ENCODERS = {
    "rtf": encode_rtf,
    "html paragraphs": encode_html_paragraphs,
    "html lines": lambda text: "".join(
        f"<div>{html.escape(line) or '<br>'}</div>" for line in text.split("\n")
    ),
    "word lines": lambda text: "".join(
        f"<p class=MsoNormal>{html.escape(line) or '&nbsp;'}<o:p></o:p></p>\r\n" for line in text.split("\n")
    ),
    "preformatted": lambda text: f"<pre>{html.escape(text)}</pre>",
    "entities": html.escape,
    "escapes": lambda text: text.replace("\n", "\\r\\n"),
    "escaped html": lambda text: encode_html_paragraphs(text).replace("\n", "\\n"),
    "mysql": lambda text: text.replace("\n", "\\\n"),
    "double cr": lambda text: text.replace("\n", "\r\r\n"),
    "excel": lambda text: text.replace("\n", "_x000D_\n"),
    "page break": lambda text: text.replace("of\n", "of\n\n\f").replace("asthma\n", "asthma\n\f\n"),
    "mojibake": lambda text: text.encode().decode("cp1252"),
    "latin-1 mojibake": lambda text: text.encode().decode("latin-1"),
    "question mark": lambda text: text.encode("ascii", "replace").decode(),
    "replacement characters": lambda text: text.encode().decode("ascii", "replace"),
}


@pytest.fixture(scope="module")
def model():
    return negscope_core.load(terms=TERMS)


@pytest.mark.parametrize("form", ENCODERS)
def test_annotate_gives_statuses_of_clean_text_with_stored_offsets(model, form):
    stored = ENCODERS[form](NOTE)
    expected, actual = model.annotate(NOTE), model.annotate(stored)
    assert len(expected.mentions) == 6
    assert [(stored[item["start"] : item["end"]], item["status"]) for item in actual.mentions] == [
        (item["term"], item["status"]) for item in expected.mentions
    ]
    assert [item.kind for item in actual.annotations] == [item.kind for item in expected.annotations]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("Denies&nbsp;<b>fe</b>ver. She doesn&#39;t &#x2264; &le;", "Denies fever. She doesn't ≤ ≤"),
        ("<style>p{border:none}</style><!-- no > fever --><p>Cough</p>", "Cough\n"),
        ("<p>No fever</p><p>Cough.</p><p>Rash</p>", "No fever\nCough.\n\nRash\n"),
        ("Seen.<h2>Family History</h2><p>Asthma</p>", "Seen.\n\nFamily History\nAsthma\n"),
        ("<ul>\n <li><p>No fever</p></li>\n <li>cough</li>\n</ul>", "• No fever\n• cough\n"),
        ("<table><tr><td><p>Fever</p></td><td></td><td>No</td></tr><tr><th>A</th></tr>", "Fever\t\tNo\nA\n"),
        ("<p>\n  Denies\n <b>\n  fever\n </b>\n</p>", "Denies fever\n"),
        ('<p title="a > b">K <3, <NAME>, a <b and c> d</p>', "K <3, <NAME>, a <b and c> d\n"),
        (
            r"{\rtf1 No \'e9dema\~{\v not} {\deleted no }x\u-4064\'3f\uc0\u233 y\bin2 }}z}",
            "No édema  x\uf020éyz",
        ),
        (r"A:\nCough\tmild \u00e9 C:\\notes", "A:\nCough\tmild é C:\\notes"),
        (r"no fever\ncough", "no fever\ncough"),
        ("Crohn?s, can?t, fall?s/p", "Crohn's, can't, fall?s/p"),
        ("Seen.\n\n\fPlan", "Seen.\n\nPlan"),
    ],
)
def test_decode_batch_renders_construct(stored, expected):
    assert decode_text(stored) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Nodule <5 mm, K >3; a <b and c> d, <NAME> <jo@example.org>",
        r"Saved in C:\notes\new and \\server\reports\new",
        "Nausea\\rash,\nvomiting\\nausea",
        "H&P; R&L; fever?yes; pneumonia? TB. São Paulo, 37 °C, mâle, ¿qué?",
        "___x___ file_x0041_",
        "",
    ],
)
def test_decode_batch_leaves_plain_text_unchanged(text):
    assert decode_batch(Batch.from_documents([Document("", text)])).offset_map is None


FRAGMENTS = [
    *[
        "<p>",
        "</p>",
        "<br>",
        "<li>",
        "<td>",
        "</td>",
        "<tr>",
        "<h1>",
        "</h1>",
        "<pre>",
        "<style>",
        "</style>",
        "<!--",
        "-->",
        "<b",
        "</b>",
        "&amp;",
        "&#",
        "65;",
        "<",
        ">",
        "=",
    ],
    *(
        r"{\rtf1",
        "{",
        "}",
        r"\par",
        r"\u",
        r"\'",
        r"\bin9",
        r"\*",
        "\\",
        r"\n",
        "_x000D_",
        "â€™",
        "Â",
        "?",
        '"',
    ),
    *("\n", "\r", "\f", " ", "\0", "\ud800", "no ", "fever", "n", "t", "."),
]


@given(
    st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), min_size=1, max_size=4),
    st.data(),
)
def test_annotate_keeps_offsets_in_bounds_and_independent_of_batch(model, texts, data):
    starts = [data.draw(st.integers(0, max(len(text) - 1, 0))) for text in texts]
    mentions = [[(start, start + 1)] if text else None for start, text in zip(starts, texts, strict=True)]
    for text, spans, result in zip(texts, mentions, model.annotate_many(texts, mentions), strict=True):
        assert result == model.annotate(text, spans)
        assert [(item["start"], item["end"]) for item in result.mentions[: bool(text)]] == (spans or [])
        for item in result.annotations:
            assert all(0 <= start < end <= len(text) for start, end in (item.scope, *item.cue, *item.targets))


@given(st.text(st.sampled_from("ab<>&{}\\'\"é ;#\n"), max_size=40))
@example("a\n\n\nb")
def test_decode_batch_inverts_html_and_rtf_encoding(text):
    assert decode_text(encode_rtf(text)) == text
    escaped = html.escape(text.replace("\\", ""))
    assert decode_text(f"<pre>{escaped}</pre>").split() == html.unescape(escaped).split()

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.assertion.labels import LABELS, STATUS_OF_LABEL, get_label_flags
from negscope_core.results.display.highlight import build_marks, escape_unprintable, split_segments
from negscope_core.results.display.html import load_stylesheet, render_html
from negscope_core.results.display.terminal import render_terminal

TEXT = "Cough. Denies chest pain or fever."
RECORD = {
    "annotations": [
        {
            "kind": "negation",
            "cue": [[7, 13]],
            "scope": [7, 33],
            "targets": [[14, 24], [28, 33]],
            "confidence": 0.99,
        }
    ],
    "mentions": [{"start": 0, "end": 5, "negated": False}, {"start": 20, "end": 24, "negated": True}],
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@st.composite
def annotated_texts(draw):
    text = draw(st.text(st.sampled_from('ab <&">\r\n\x1b\x9b\0\u202e\ud800😀'), min_size=1, max_size=30))
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    kind = st.sampled_from(["negation", "historical", '"><i>\x1b[2J'])
    annotation = st.fixed_dictionaries(
        {"kind": kind, "cue": st.lists(span, max_size=2), "scope": span},
        optional={"targets": st.lists(span, max_size=2)},
    )
    mention = span.map(lambda pair: {"start": pair[0], "end": pair[1]})
    return text, {
        "annotations": draw(st.lists(annotation, max_size=3)),
        "mentions": draw(st.lists(mention, max_size=3)),
    }


def test_render_terminal_shows_cues_statuses_and_scopes():
    assert render_terminal(TEXT, RECORD, colour=False).split("\n") == [
        "[Cough: present]. {Denies} chest [pain: negated] or [fever: negated].",
        "",
        "  negation  0.99     {Denies} [chest pain] or [fever]",
    ]


def test_render_terminal_colour_adds_only_escape_codes():
    coloured = render_terminal(TEXT, RECORD, colour=True)
    assert "\x1b[1;4;31m{Denies}\x1b[0m" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == render_terminal(TEXT, RECORD, colour=False)


def test_render_html_labels_each_status():
    assert (
        Page(render_html(TEXT, build_marks(RECORD))).text
        == "Coughpresent. Denies chest painnegated or fevernegated."
    )


def test_render_html_clips_marks_to_window():
    assert Page(render_html(TEXT, build_marks(RECORD), (10, 22))).text == "ies chest panegated"


def test_render_terminal_labels_slot():
    record = {"annotations": [{"kind": "dose", "cue": [], "scope": [5, 10]}], "mentions": []}
    assert render_terminal("Give 20 mg.", record, colour=False).startswith("Give [20 mg: dose].")


def test_escape_unprintable_escapes_controls():
    assert escape_unprintable("a\x1b[2J\x07\r\nb\rc\t\u202e") == "a\\x1b[2J\\x07\nb\nc\t\\u202e"


@given(annotated_texts())
def test_split_segments_covers_text_and_closes_marks(case):
    text, record = case
    marks = build_marks(record)
    segments = list(split_segments(text, marks))
    assert "".join(segment.text for segment in segments) == escape_unprintable(text)
    assert sorted(mark for segment in segments for mark in segment.opening) == sorted(marks)
    assert sorted(mark for segment in segments for mark in segment.closing) == sorted(marks)


@given(annotated_texts())
def test_renderers_escape_text_and_kinds(case):
    assert render_terminal(*case, colour=False).replace("\n", "").isprintable()
    page = Page(render_html(case[0], build_marks(case[1])))
    assert page.tags <= {"div", "b", "u", "mark", "sup"}
    assert page.attributes <= {"class", "title"}


def test_result_renders_html_for_notebooks(clinical):
    html = clinical.annotate("Denies chest pain or fever. <script>")._repr_html_()
    assert "script" not in Page(html).tags
    assert Page(html).text.endswith("Denies chest painnegated or fevernegated. <script>")


@pytest.mark.parametrize("label", LABELS[1:])
def test_renderers_show_status_from_context_alone(label):
    status = STATUS_OF_LABEL[label]
    mention = {
        "start": 0,
        "end": 5,
        "status": status,
        "affirmed": False,
        "confidence": 0.9,
        "section": None,
        "because": [],
    }
    record = {"annotations": [], "mentions": [mention | get_label_flags(label)]}
    assert render_terminal("Cough", record, colour=False).split("\n") == [
        f"[Cough: {status}]",
        "",
        f"  {status}  0.90     [Cough], from context alone",
    ]
    assert "\x1b[" in render_terminal("Cough", record, colour=True)
    assert f'<sup class="{status}">{status}</sup>' in render_html("Cough", build_marks(record))
    assert f".negscope .{status}," in load_stylesheet()

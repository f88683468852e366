"""A record as HTML. Plain elements and written labels keep it readable where styles are stripped."""

from functools import cache
from html import escape
from importlib.resources import files

from negscope_core.data.records import Span
from negscope_core.results.display.highlight import Mark, escape_unprintable, split_segments

_ELEMENTS = {"cue": "b", "finding": "mark", "scope": "u"}  # innermost first


@cache
def load_stylesheet() -> str:
    return files(__package__).joinpath("highlight.css").read_text(encoding="utf-8")


def render_html(text: str, marks: list[Mark], window: Span | None = None) -> str:
    """Return `text`, or its `window`, with cues in bold, scopes underlined and findings labelled."""
    parts = []
    for segment in split_segments(text, marks, window):
        part = escape(segment.text)
        for role, element in _ELEMENTS.items():
            if mark := segment.marks.get(role):
                title = escape(escape_unprintable(mark.label))
                part = f'<{element} class="{mark.style}" title="{title}">{part}</{element}>'
        parts.append(part)
        parts += [
            f'<sup class="{mark.style}">{escape(escape_unprintable(mark.label))}</sup>'
            for mark in segment.closing
            if mark.role == "finding"
        ]
    # The last two classes stop notebooks from reading what lies between two dollar signs as a formula.
    return f'<div class="negscope tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

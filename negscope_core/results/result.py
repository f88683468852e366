"""The Python API's return value for one text."""

from typing import Any

import orjson

from negscope_core.data.records import Annotation


class Result:
    """One text's annotations and mentions. It holds the pipeline's own JSON, and parses it on demand."""

    __slots__ = ("_line", "text")

    def __init__(self, text: str, line: bytes) -> None:
        self.text = text
        self._line = line

    def to_dict(self) -> dict[str, Any]:
        """Return the output record, without an id."""
        return orjson.loads(self._line)

    @property
    def annotations(self) -> list[Annotation]:
        return [Annotation.from_dict(item) for item in self.to_dict()["annotations"]]

    @property
    def mentions(self) -> list[dict[str, Any]]:
        return self.to_dict()["mentions"]

    @property
    def reject_reason(self) -> str | None:
        """Why the text has no annotations or mentions, if it was rejected."""
        return self.to_dict().get("rejected")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and (self.text, self._line) == (other.text, other._line)

    def _repr_html_(self) -> str:
        """Return the highlighted text, for notebooks."""
        from negscope_core.results.display.highlight import build_marks
        from negscope_core.results.display.html import load_stylesheet, render_html

        return f"<style>{load_stylesheet()}</style>{render_html(self.text, build_marks(self.to_dict()))}"

    def __repr__(self) -> str:
        # No text: a repr ends up in logs.
        return f"Result({self._line.decode()})"

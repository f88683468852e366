"""Markdown tables of figures, optionally beside those of a paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

Figure = float | str | None  # an int prints without decimals, a str unchanged, and None as a dash


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    ours: Sequence[Figure]  # one for each column
    paper: Sequence[Figure] = ()  # likewise, or empty if the paper has no such row


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    columns: Sequence[str]  # without the column of row labels
    rows: Sequence[Row]
    note: str = ""
    decimals: int = 1

    def to_markdown(self) -> str:
        """Return the table with aligned columns, for terminals too. A cell is `ours (paper)`."""
        lines = [["", *self.columns]]
        for row in self.rows:
            lines.append(
                [row.label, *(self._format_cell(*pair) for pair in zip_longest(row.ours, row.paper))]
            )
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        grid = "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
        return "\n\n".join(part for part in (f"### {self.title}", grid, self.note) if part)

    def _format_cell(self, ours: Figure, paper: Figure) -> str:
        cell = self._format_figure(ours)
        return cell if paper is None else f"{cell} ({self._format_figure(paper)})"

    def _format_figure(self, figure: Figure) -> str:
        if figure is None:
            return "-"
        if isinstance(figure, str):
            return figure
        return f"{figure:,}" if isinstance(figure, int) else f"{figure:.{self.decimals}f}"

"""Conversion of a pandas column of texts to a data frame of findings."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from negscope_core.results.arrow import FindingsTableBuilder, concat_tables
from negscope_core.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


def build_findings_frame(
    column: pd.Series,
    annotate_many: Callable[[list[str]], Iterator[Result]],
    builder: FindingsTableBuilder,
) -> pd.DataFrame:
    """Return a row for each finding that `builder` lists, with its text's index label."""
    if column.ndim != 1:
        raise TypeError('give one column of notes, such as notes["text"]')
    column = column.dropna()
    texts = column.tolist()
    records = (
        {"id": str(position), **result.to_dict()} for position, result in enumerate(annotate_many(texts))
    )
    table = concat_tables(list(builder.iter_tables(records)))
    positions = table["id"].cast(pa.int64()).to_numpy()
    frame = table.drop_columns("id").to_pandas()
    spans = zip(positions.tolist(), frame["start"].tolist(), frame["end"].tolist(), strict=True)
    frame.insert(0, "finding", [texts[position][start:end] for position, start, end in spans])
    frame.index = column.index[positions]
    return frame

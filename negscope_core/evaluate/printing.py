"""Scores as Markdown tables, for the terminal and for model cards."""

from collections.abc import Iterator, Mapping
from typing import Any

from negscope_core.evaluate.tables import Row, Table

MAX_LISTED_CUES = 12
AFFIRMED_MEASURES = {"ppv": "PPV", "sensitivity": "sensitivity", "specificity": "specificity", "npv": "NPV"}


def format_scores(scores: dict[str, Any], operators: bool = False) -> str:
    """Format the result of `score`. Span operators are shown if `operators` is set or nothing has a cue."""
    rows = scores["kinds"] | ({"overall": scores["overall"]} if len(scores["kinds"]) > 1 else {})
    has_cues = "cue_f1" in scores["overall"]
    cue_rows = {f"{row['cue']} ({row['kind']})": row for row in scores["cues"][:MAX_LISTED_CUES]}
    sizes = {"gold": "gold", "predicted": "predicted"}
    tokens = {f"token {heading}": key for heading, key in _get_f1_columns("token_").items()}
    scopes = {"PCS": "pcs", "trimmed": "pcs_trimmed", "PCS-2": "pcs2", "target F1": "target_f1"}
    flag_columns = {"labelled": "labelled"} | sizes | _get_f1_columns("")
    tables = [
        _build_table("Cues", rows if has_cues else {}, sizes | _get_f1_columns("cue_"), "cue_f1"),
        _build_table("Scopes", rows if has_cues else {}, tokens | scopes, "pcs"),
        _build_table("Fillers", {} if has_cues else rows, sizes | _get_f1_columns("scope_"), "scope_f1"),
        _build_table("Commonest cues", cue_rows, sizes | {"cue F1": "cue_f1", "PCS": "pcs"}),
        _build_table("Mention flags", scores["mentions"], flag_columns, "f1"),
        *(build_status_tables(scores) if "confusion" in scores else ()),
        *(_iter_operator_tables(scores["operators"]) if operators or not has_cues else ()),
    ]
    return "\n\n".join([*(table.to_markdown() for table in tables if table.rows), _format_summary(scores)])


def format_estimate(estimate: Mapping[str, float] | None) -> str:
    """Format fractions as percentages: `96.4 (81.7 to 99.9)`."""
    if not estimate:
        return "-"
    value, low, high = (100 * estimate[name] for name in ("value", "low", "high"))
    return f"{value:.1f} ({low:.1f} to {high:.1f})"


def build_status_tables(scores: Mapping[str, Any], title: str = "Mention statuses") -> list[Table]:
    """Return the confusion matrix and the measures of `affirmed`, from the result of `score_statuses`."""
    confusion, columns = scores["confusion"], scores["statuses"]
    rows = [Row(gold, [round(row.get(status, 0)) for status in columns]) for gold, row in confusion.items()]
    estimates = {label: scores["affirmed"].get(name) for name, label in AFFIRMED_MEASURES.items()}
    if matched_sensitivity := scores["affirmed"].get("matched_sensitivity"):
        estimates["sensitivity among matched mentions"] = matched_sensitivity
    estimates["status accuracy"] = scores.get("status_accuracy")
    measure_rows = [Row(label, [format_estimate(estimate)]) for label, estimate in estimates.items()]
    return [
        Table(f"{title} (rows: labelled; columns: predicted)", columns, rows),
        Table("Affirmed (present, historical or resolved)", ["% (95% interval)"], measure_rows),
    ]


def _get_f1_columns(prefix: str) -> dict[str, str]:
    return {"P": f"{prefix}precision", "R": f"{prefix}recall", "F1": f"{prefix}f1"}


def _build_table(title: str, rows: dict[str, Any], columns: dict[str, str], interval_key: str = "") -> Table:
    """`columns` maps headings to keys of `rows`. A column without any value is omitted."""
    cells: dict[str, list[Any]] = {}
    for heading, key in columns.items():
        cells[heading] = [row.get(key) for row in rows.values()]
        if key == interval_key:
            intervals = [row.get("intervals", {}).get(key, (None, None)) for row in rows.values()]
            cells["95% from"], cells["to"] = [low for low, _ in intervals], [high for _, high in intervals]
    cells = {heading: column for heading, column in cells.items() if any(cell is not None for cell in column)}
    table_rows = [
        Row(label, [column[index] for column in cells.values()]) for index, label in enumerate(rows)
    ]
    return Table(title, list(cells), table_rows, decimals=2)


def _iter_operator_tables(operator_scores: dict[str, Any]) -> Iterator[Table]:
    for setting, by_operator in operator_scores.items():
        rows = {name: row["macro"] for name, row in by_operator.items()}
        yield _build_table(f"Spans, {setting.replace('_', ' ')} (mean over kinds)", rows, _get_f1_columns(""))


def _format_summary(scores: dict[str, Any]) -> str:
    lines = [f"Documents scored: {scores['documents']:,}."]
    filter_scores = scores["filter"]
    if "recall" in filter_scores:
        lines.append(
            f"Filter: kept {filter_scores['recall']:.2f}% of {filter_scores['cue_bearing']:,} labelled "
            f"sentences, and dropped {filter_scores['dropped']:.1f}% of all {filter_scores['sentences']:,}."
        )
    if "ece" in scores["calibration"]:
        lines.append(f"Expected calibration error: {scores['calibration']['ece']:.3f}.")
    if unscored_kinds := scores["unscored_kinds"]:
        listing = ", ".join(f"{kind} ({count:,} predicted)" for kind, count in unscored_kinds.items())
        lines.append(f"Not scored, as the gold has none: {listing}.")
    return "\n".join(lines)

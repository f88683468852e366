"""The result of `score_sheets` in words: its limitations, a methods paragraph, and terminal output."""

import textwrap
from collections.abc import Iterator
from typing import Any

from negscope_core.corpora.sheet_format import CLUSTERED
from negscope_core.evaluate.printing import build_status_tables, format_estimate
from negscope_core.evaluate.tables import Row, Table

MIN_CONCEPT_MENTIONS = 30
MAX_PRINTED_ROWS = 25
_CONCEPT_MEASURES = {"ppv": "PPV", "sensitivity": "sensitivity", "specificity": "specificity"}


def iter_limitations(scores: dict[str, Any]) -> Iterator[str]:
    """Yield a sentence for each thing that the sample cannot measure."""
    review, is_clustered = scores["review"], scores["review"]["design"]["method"] == CLUSTERED
    if not review["read_notes"]:
        remedy = "enter `done` in each note's row" if is_clustered else "sample whole notes with `--by id`"
        yield (
            "Findings that no term matched are not measured, so sensitivity is among matched mentions "
            f"and overstates how much is found. To count them, {remedy}."
        )
    elif review["read_notes"] < review["sampled_notes"]:
        yield (
            f"Sensitivity rests on the {review['read_notes']:,} of {review['sampled_notes']:,} notes that "
            "are marked `done` and have no blank mention."
        )
    if review["unscored_missed"]:
        yield (
            f"Missed findings outside a completely read note are not scored ({review['unscored_missed']:,}), "
            "because they are not a random sample."
        )
    if not is_clustered or review["design"]["unit"] == "id":
        yield "Accuracy by patient is not measured. Sample patients with `--by FIELD`."
    if unreviewed := review["sampled"] - review["reviewed"]:
        yield (
            f"{unreviewed:,} of {review['sampled']:,} sampled mentions are blank or skipped. They are "
            "assumed to resemble the reviewed ones, which overstates accuracy if they are harder."
        )
    if statuses := review["unreviewed_statuses"]:
        yield f"No mention predicted as {', '.join(statuses)} was reviewed."
    if undefined := [label for name, label in _CONCEPT_MEASURES.items() if name not in scores["affirmed"]]:
        yield f"The reviewed mentions give no estimate of {' or '.join(undefined)}."
    if small := sum(row["reviewed"] < MIN_CONCEPT_MENTIONS for row in scores["concepts"].values()):
        yield (
            f"{small:,} of {len(scores['concepts']):,} sampled concepts have fewer than "
            f"{MIN_CONCEPT_MENTIONS} reviewed mentions, too few to judge them separately."
        )
    if review["blind"] < review["reviewed"]:
        yield "The review was not blind, and seeing the model's status favours agreement with it."
    if not scores["agreement"]:
        yield "Reviewer error is not measured. Evaluate a second reviewer's copy of the sheet with this one."
    yield "The figures describe this run's notes, terms and model, and no other site or period."


def format_methods(scores: dict[str, Any]) -> str:
    """Return a paragraph for the methods section of a paper."""
    review, design, affirmed = scores["review"], scores["review"]["design"], scores["affirmed"]
    model = (
        f" {design['version']} (model {design['model']}, {design['model_hash']})" if design["model"] else ""
    )
    sentences = [f"Mentions of findings were classified with negscope{model}."]
    drawn = f"{design['size']:,} of {design['population']:,}"
    if design["method"] == CLUSTERED:
        sentences.append(
            f"We drew a simple random sample of {drawn} {describe_units(design['unit'])} (seed "
            f"{design['seed']}), which had {review['sampled']:,} mentions."
        )
    elif design["population"]:
        sentences.append(
            f"We drew a random sample of {drawn} mentions, stratified by predicted status and concept "
            f"(seed {design['seed']})."
        )
    blinding = (
        "blind to the predicted status" if review["blind"] == review["reviewed"] else "without blinding"
    )
    sentences.append(
        f"{review['reviewed']:,} mentions in {review['notes']:,} notes were reviewed, {blinding}."
    )
    if review["read_notes"]:
        sentences.append(
            f"{review['read_notes']:,} notes were read in full; findings that no term had matched "
            f"(n = {review['missed']:,}) counted against sensitivity if affirmed."
        )
    for pair in scores["agreement"][:1]:
        sentences.append(
            f"Two reviewers agreed on {pair['agreement']:.1%} of {pair['mentions']:,} statuses (Cohen's "
            f"kappa {format_kappa(pair['kappa'])}); the majority's status, or else the first reviewer's, "
            "was used."
        )
    sentences.append(
        "A mention was affirmed if its status was present, historical or resolved. Estimates were weighted "
        "by the inverse probability of selection, and 95% confidence intervals (CI) were Clopper-Pearson "
        "intervals at the effective sample size (Korn and Graubard 1998), allowing for clustering and for "
        "one unobserved cluster."
    )
    sensitivity = "sensitivity" if review["read_notes"] else "sensitivity among matched mentions"
    labels = {"ppv": "positive predictive value", "sensitivity": sensitivity, "specificity": "specificity"}
    results = [
        "{} {value:.1%} (95% CI {low:.1%} to {high:.1%})".format(label, **affirmed[name])
        for name, label in labels.items()
        if name in affirmed
    ]
    if results:
        sentences.append(f"The estimates for affirmed mentions were: {'; '.join(results)}.")
    return " ".join(sentences)


def describe_units(field: str) -> str:
    return "notes" if field == "id" else f"groups of notes by {field}"


def format_kappa(kappa: float | None) -> str:
    return "undefined" if kappa is None else f"{kappa:.2f}"


def format_review(evaluation: dict[str, Any]) -> str:
    """Return Markdown for the result of `score_sheets`, with its `limitations` and `methods`."""
    review, concepts = evaluation["review"], evaluation["concepts"]
    tables = build_status_tables(evaluation, "Estimated mentions in the run")
    rows = [
        Row(concept, [row["reviewed"], *(format_estimate(row.get(name)) for name in _CONCEPT_MEASURES)])
        for concept, row in concepts.items()
    ]
    tables.append(_truncate_table(Table("By concept", ["reviewed", *_CONCEPT_MEASURES.values()], rows)))
    if units := evaluation.get("units"):
        cells = [
            units["reviewed"],
            format_estimate(units.get("ppv")),
            format_estimate(units.get("sensitivity")),
        ]
        title = "Concepts with any affirmed mention, by sampled unit"
        tables.append(
            Table(title, ["reviewed", "PPV", "sensitivity"], [Row(review["design"]["unit"], cells)])
        )
    for pair in evaluation["agreement"]:
        title = (
            f"{' and '.join(pair['sheets'])}: {len(pair['disagreements']):,} disagreements in "
            f"{pair['mentions']:,} mentions; kappa {format_kappa(pair['kappa'])}, and "
            f"{format_kappa(pair['affirmed_kappa'])} for affirmed"
        )
        rows = [
            Row(f"row {item['rows'][0]}", [item["id"], *item["statuses"]]) for item in pair["disagreements"]
        ]
        tables.append(_truncate_table(Table(title, ["id", "first", "second"], rows)))
    limitations = [
        textwrap.fill(text, 110, initial_indent="- ", subsequent_indent="  ")
        for text in evaluation["limitations"]
    ]
    sections = [
        f"Reviewed {review['reviewed']:,} of {review['sampled']:,} sampled mentions, in {review['notes']:,} "
        "notes.",
        *(table.to_markdown() for table in tables),
        "### What this sample cannot measure",
        "\n".join(limitations),
        "### Methods",
        textwrap.fill(evaluation["methods"], 110),
    ]
    return "\n\n".join(sections)


def _truncate_table(table: Table) -> Table:
    omitted_count = len(table.rows) - MAX_PRINTED_ROWS
    note = f"{omitted_count:,} more are in evaluation.json." if omitted_count > 0 else ""
    return Table(table.title, table.columns, table.rows[:MAX_PRINTED_ROWS], note)

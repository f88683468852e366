"""Checks that an adapted model is no worse than its base, on held-out labels and on a reference set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from negscope_core.corpora.status_marked import parse_status_marked
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND, Document
from negscope_core.evaluate.statuses import is_affirmed
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model

MAX_REFERENCE_LOSS = 0.015  # the rise in an error rate on the reference set that is tolerated
MAX_ANNOTATION_CHANGE = 0.25  # the relative change in a kind's count that is tolerated if its flag gets worse
WRONG_STATUS, WRONG_AFFIRMED = "wrong status", "wrong affirmed"


@dataclass(slots=True)
class MentionErrors:
    mention_count: int = 0
    # By measure (WRONG_STATUS, WRONG_AFFIRMED or a flag): the index of each wrong mention.
    errors: dict[str, set[int]] = field(default_factory=dict)
    annotation_counts: Counter[str] = field(default_factory=Counter)  # by kind

    def add_documents(self, model: Model, documents: Sequence[Document]) -> None:
        """Record the errors of `model`. Without a gold status, any wrong flag counts as a wrong status."""
        documents = [document for document in documents if document.mentions]
        spans = [[(item["start"], item["end"]) for item in document.mentions or ()] for document in documents]
        results = model.annotate_many((document.text for document in documents), spans)
        for document, result in zip(documents, results, strict=True):
            self.annotation_counts.update(item.kind for item in result.annotations if not item.source)
            for gold, actual in zip(document.mentions or (), result.mentions, strict=False):
                is_wrong = {
                    flag: gold[flag] != actual.get(flag, False) for flag in BIT_BY_FLAG if flag in gold
                }
                if "status" in gold:
                    is_wrong[WRONG_STATUS] = gold["status"] != actual["status"]
                    is_wrong[WRONG_AFFIRMED] = is_affirmed(gold["status"]) != actual["affirmed"]
                elif is_wrong:
                    is_wrong[WRONG_STATUS] = any(is_wrong.values())
                self.mention_count += bool(is_wrong)
                for measure, value in is_wrong.items():
                    self.errors.setdefault(measure, set()).update([self.mention_count] if value else ())

    def get_count(self, measure: str) -> int:
        return len(self.errors.get(measure, ()))


@dataclass(frozen=True, slots=True)
class Comparison:
    table: Table
    regressions: list[str]


def count_errors(pairs: Iterable[tuple[Model, Sequence[Document]]]) -> MentionErrors:
    errors = MentionErrors()
    for model, documents in pairs:
        errors.add_documents(model, documents)
    return errors


def load_reference_documents(prefix: str) -> list[Document]:
    """Return the invented text with labelled mentions that ships with `clinical`, by file name prefix."""
    directory = files("negscope_models").joinpath("clinical", "status_text")
    paths = sorted((path for path in directory.iterdir() if path.name.startswith(prefix)), key=str)
    return [
        document for path in paths for document in parse_status_marked(path.read_text("utf-8"), path.name)
    ]


def compare_held_out(
    before: MentionErrors, after: MentionErrors, fold_count: int, update_scale: float
) -> Comparison:
    """A regression is a net rise in errors that is significant by McNemar's test, one-sided at 2.5%."""
    errors_before, errors_after = (side.errors.get(WRONG_STATUS, set()) for side in (before, after))
    fixed_count, new_count = len(errors_before - errors_after), len(errors_after - errors_before)
    title = (
        f"Errors in {before.mention_count:,} labelled mentions, {fold_count}-fold cross-validation by note"
    )
    note = f"Errors corrected: {fixed_count:,}. New errors: {new_count:,}."
    if update_scale < 1:
        note += f" The full update added errors, so {update_scale:.0%} of it is applied."
    table = Table(title, ["before", "after"], list(_iter_error_rows(before, after)), note)
    is_worse = new_count - fixed_count > 1.96 * (new_count + fixed_count) ** 0.5
    message = f"cross-validated errors rose from {len(errors_before):,} to {len(errors_after):,}"
    return Comparison(table, [message] if is_worse else [])


def compare_on_reference(base: Model, adapted: Model) -> Comparison:
    """Compare statuses and, if the system was adapted, the annotations and the flags that they alone give."""
    documents = load_reference_documents("dev-")  # the classifier is trained on the other files
    before, after = (count_errors([(model, documents)]) for model in (base, adapted))
    tolerance = MAX_REFERENCE_LOSS * before.mention_count
    rows = list(_iter_error_rows(before, after))
    regressions = [
        f"mentions with a {measure} rose from {before.get_count(measure):,} to {after.get_count(measure):,}"
        for measure in (WRONG_STATUS, WRONG_AFFIRMED)
        if after.get_count(measure) - before.get_count(measure) > tolerance
    ]
    title = f"Errors in the reference set of {before.mention_count:,} invented mentions"
    note = ""
    if adapted.system is not base.system:
        note = "Annotations are counted in all the invented text that has labelled mentions."
        documents = load_reference_documents("")  # the tagger is trained on none of these files
        # The classifier can hide a damaged tagger, whose annotations are still written.
        before, after = (count_errors([(Model(item.system), documents)]) for item in (base, adapted))
        for kind in base.kinds:
            old_count, new_count = before.annotation_counts[kind], after.annotation_counts[kind]
            rows.append(Row(f"{kind} annotations", [old_count, new_count]))
            flag = FLAG_BY_KIND.get(kind, "")
            added_errors = after.get_count(flag) - before.get_count(flag)
            has_drifted = abs(new_count - old_count) > MAX_ANNOTATION_CHANGE * old_count
            if added_errors > (0 if has_drifted else MAX_REFERENCE_LOSS * before.mention_count):
                regressions.append(
                    f"{kind} annotations went from {old_count:,} to {new_count:,}, "
                    f"with {added_errors:,} more wrong flags"
                )
    return Comparison(
        Table(title, ["before", "after"], rows, note), [f"reference {text}" for text in regressions]
    )


def _iter_error_rows(before: MentionErrors, after: MentionErrors) -> Iterator[Row]:
    for measure in (WRONG_STATUS, WRONG_AFFIRMED):
        if measure in before.errors:
            counts = (side.get_count(measure) for side in (before, after))
            yield Row(measure, [f"{count:,} ({count / before.mention_count:.1%})" for count in counts])

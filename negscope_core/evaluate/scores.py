"""Scores from counts, as percentages, with confidence intervals clustered by note."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.evaluate.counts import CALIBRATION_BIN_COUNT, CONFIDENCE_SCALE, Counts
from negscope_core.evaluate.intervals import estimate_proportion
from negscope_core.evaluate.operators import OperatorCounts, score_operators
from negscope_core.evaluate.statuses import score_statuses

BucketGetter = Callable[[str], Array]  # from a counter's name to its value in each bucket
Ratios = dict[str, tuple[Array, Array]]  # by measure: the numerator and denominator in each bucket

_SORT_INDEXES = {name: index for index, name in enumerate([*FLAG_BY_KIND, *BIT_BY_FLAG])}


def score(counts: Counts, intervals: bool = False) -> dict[str, Any]:
    """Return every score, as in evaluation.json. A measure whose denominator is zero is omitted."""
    has_intervals = intervals and np.count_nonzero(counts.sum_buckets("all", [""], "documents")) > 1

    def build_row(
        get_measures: Callable[[BucketGetter], tuple[dict[str, Array], Ratios]], group: str, names: list[str]
    ) -> dict[str, Any]:
        return _build_row(*get_measures(partial(counts.sum_buckets, group, names)), bool(has_intervals))

    # A kind that the gold never has is unlabelled, so predictions of that kind are not errors.
    all_kinds, flags = _list_names(counts, "kind"), _list_names(counts, "flag")
    kinds = [kind for kind in all_kinds if counts.get_total("kind", kind, "gold")]
    scored_names = {*kinds, *flags, "status"}
    operator_counts: OperatorCounts = Counter()
    for (group, setting, operator, kind, *counter), count in counts.plain.items():
        if group == "operator" and kind in kinds:
            operator_counts[setting, operator, kind, counter[0]] = count
    return {
        "documents": counts.get_total("all", "", "documents"),
        "filter": build_row(_get_filter_measures, "all", [""]),
        "overall": build_row(_get_annotation_measures, "kind", kinds),
        "kinds": {kind: build_row(_get_annotation_measures, "kind", [kind]) for kind in kinds},
        "unscored_kinds": {
            kind: counts.get_total("kind", kind, "predicted") for kind in all_kinds if kind not in kinds
        },
        "mentions": {flag: build_row(_get_flag_measures, "flag", [flag]) for flag in flags},
        **score_statuses({(k[1], k[2]): cell for k, cell in counts.bucketed.items() if k[0] == "status"}),
        "cues": _build_cue_rows(counts, kinds),
        "calibration": _score_calibration(counts, kinds),
        "operators": score_operators(operator_counts),
        "error_count": int(counts.sum_buckets("error", scored_names, "errors").sum()),
        "errors": [error for _, error in counts.errors if error["kind"] in scored_names],
    }


def _list_names(counts: Counts, group: str) -> list[str]:
    names = {key[1] for key in counts.bucketed if key[0] == group}
    return sorted(names, key=lambda name: (_SORT_INDEXES.get(name, len(_SORT_INDEXES)), name))


def _get_filter_measures(get_buckets: BucketGetter) -> tuple[dict[str, Array], Ratios]:
    sentences, cue_bearing = get_buckets("sentences"), get_buckets("bearing")
    ratios = {
        "recall": (get_buckets("bearing_kept"), cue_bearing),
        "dropped": (get_buckets("dropped"), sentences),
    }
    return {"sentences": sentences, "cue_bearing": cue_bearing}, ratios


def _get_annotation_measures(get_buckets: BucketGetter) -> tuple[dict[str, Array], Ratios]:
    ratios: Ratios = {}
    for prefix in ("cue_", "token_", "target_"):
        if get_buckets(f"{prefix}gold").any():
            ratios |= _get_precision_recall(get_buckets, prefix, prefix)
    ratios |= _get_precision_recall(get_buckets, "", "scope_")
    gold = get_buckets("gold")
    ratios["pcs"] = (get_buckets("right"), gold)
    ratios["pcs_trimmed"] = (get_buckets("right_trimmed"), gold)
    ratios["pcs2"] = (get_buckets("content_right"), get_buckets("content_gold"))
    return {"gold": gold, "predicted": get_buckets("predicted")}, ratios


def _get_flag_measures(get_buckets: BucketGetter) -> tuple[dict[str, Array], Ratios]:
    sizes = {name: get_buckets(name) for name in ("labelled", "gold", "predicted")}
    errors = sizes["gold"] + sizes["predicted"] - 2 * get_buckets("right")
    accuracy = (sizes["labelled"] - errors, sizes["labelled"])
    return sizes, _get_precision_recall(get_buckets, "", "") | {"accuracy": accuracy}


def _get_precision_recall(get_buckets: BucketGetter, counter_prefix: str, measure_prefix: str) -> Ratios:
    correct, gold, predicted = (get_buckets(counter_prefix + name) for name in ("right", "gold", "predicted"))
    return {
        # Without any prediction, precision is zero.
        f"{measure_prefix}precision": (correct, predicted if predicted.any() else gold),
        f"{measure_prefix}recall": (correct, gold),
        f"{measure_prefix}f1": (2 * correct, gold + predicted),
    }


def _build_row(sizes: dict[str, Array], ratios: Ratios, has_intervals: bool) -> dict[str, Any]:
    row: dict[str, Any] = {name: int(size.sum()) for name, size in sizes.items()}
    intervals = {}
    for name, (numerators, denominators) in ratios.items():
        if estimate := estimate_proportion(numerators, denominators - numerators):
            row[name] = round(100 * estimate["value"], 2)
            intervals[name] = [round(100 * estimate["low"], 2), round(100 * estimate["high"], 2)]
    return row | {"intervals": intervals} if has_intervals and intervals else row


def _build_cue_rows(counts: Counts, kinds: Sequence[str]) -> list[dict[str, Any]]:
    counts_by_cue: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key, count in counts.plain.items():
        if key[0] == "cue" and key[1] in kinds:
            counts_by_cue[key[1], key[2]][key[3]] = count
    rows = []
    for (kind, cue), cue_counts in sorted(
        counts_by_cue.items(), key=lambda pair: (-pair[1]["gold"], pair[0])
    ):
        gold, predicted = cue_counts["gold"], cue_counts["predicted"]
        row = {"kind": kind, "cue": cue, "gold": gold, "predicted": predicted}
        row["cue_f1"] = round(200 * cue_counts["cue_right"] / (gold + predicted), 2)
        rows.append(row | {"pcs": round(100 * cue_counts["right"] / gold, 2)} if gold else row)
    return rows


def _score_calibration(counts: Counts, kinds: Sequence[str]) -> dict[str, Any]:
    """Return fractions, the unit of confidences, and not percentages."""
    bins = []
    total_count, total_error = 0, 0.0
    for index in range(CALIBRATION_BIN_COUNT):
        count, correct, scaled_confidence = (
            sum(counts.plain["bin", kind, str(index), counter] for kind in kinds)
            for counter in ("count", "right", "confidence")
        )
        if count:
            confidence = scaled_confidence / CONFIDENCE_SCALE
            total_count += count
            total_error += abs(correct - confidence)
            edges = {"from": index / CALIBRATION_BIN_COUNT, "to": (index + 1) / CALIBRATION_BIN_COUNT}
            means = {"confidence": round(confidence / count, 4), "accuracy": round(correct / count, 4)}
            bins.append({**edges, "count": count, **means})
    return {"ece": round(total_error / total_count, 4), "bins": bins} if total_count else {"bins": bins}

"""Findings: a record's mentions or, where nobody gave any, what its annotations point at."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES, get_status
from negscope_core.data.batch import ANNOTATION_DTYPE, SOURCE_NAMES, Annotations
from negscope_core.data.records import FLAG_BY_KIND

PRESENT = "present"
AFFIRMED_STATUSES = STATUSES[:AFFIRMED_STATUS_COUNT]
# An input mention's key with one of these names is written with the prefix "mention_".
STATUS_KEYS = frozenset(
    {"status", "affirmed", "confidence", "affirmed_probability", "resolved", "generic", "section"}
)

# Kind 0 has no cue and applies to no other target. The last kind stands for all that set no flag.
_KIND_INDEXES = {kind: index for index, kind in enumerate(FLAG_BY_KIND, 1)}
_KIND_BITS = np.array([0, *[1] * len(FLAG_BY_KIND), 1], np.uint8)
_NO_CHARS = np.frombuffer(b"", np.uint32)


def has_status_keys(mention: Mapping[str, Any]) -> bool:
    """Return whether negscope wrote the mention's STATUS_KEYS. In a record of 0.1.0 they are the user's."""
    return (
        "affirmed" in mention
        and "section" in mention
        and "because" in mention
        and mention.get("status") in STATUSES
    )


def rename_status_keys(mention: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy in which a user's keys among STATUS_KEYS have the prefix "mention_"."""
    renamed = {}
    for key, value in mention.items():
        if key in STATUS_KEYS:
            while key in mention:
                key = f"mention_{key}"
        renamed[key] = value
    return renamed


def collect_findings(record: Mapping[str, Any], of_mentions: bool = True) -> list[dict[str, Any]]:
    """Return a record's mentions, or its targets, each with `status`, `affirmed`, `confidence` and `section`.

    Records stored by 0.1.0 lack these keys, so read mentions through this function.
    """
    annotations = record.get("annotations") or ()
    findings = (record.get("mentions") or []) if of_mentions else collect_targets(annotations)
    if not findings or has_status_keys(findings[0]):
        return findings
    if of_mentions:
        findings = [rename_status_keys(mention) for mention in findings]
    for finding in findings:
        confidences = [annotations[index].get("confidence", 1.0) for index in finding.get("because", ())]
        finding["status"] = status = get_status(finding)
        finding["affirmed"] = status in AFFIRMED_STATUSES
        finding["confidence"], finding["section"] = min(confidences, default=None), None
    return findings


def collect_targets(annotations: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return each distinct target in text order, shaped like a mention, with its `kind` and its true flags.

    The scope is the target where a model has no targets. A section flags targets and is none itself.
    """
    targets: dict[tuple[int, int, str | None], dict[str, Any]] = {}
    for start, end, index in sorted(
        (start, end, index)
        for index, item in enumerate(annotations)
        if item.get("source") != "section"
        for start, end in _get_target_spans(item)
    ):
        item = annotations[index]
        key = (start, end, None if item["kind"] in FLAG_BY_KIND else item["kind"])
        target = targets.setdefault(key, {"start": start, "end": end, "kind": item["kind"], "because": []})
        _add_annotation(target, index, item)
        if "text" in item:
            target["text"] = item["text"][start - item["scope"][0] : end - item["scope"][0]]
    if targets and len(annotations) > 1:
        _propagate_flags(annotations, list(targets.values()))
    return list(targets.values())


def _get_target_spans(annotation: Mapping[str, Any]) -> Sequence[Sequence[int]]:
    return [annotation["scope"]] if annotation.get("targets") is None else annotation["targets"]


def _propagate_flags(annotations: Sequence[Mapping[str, Any]], targets: list[dict[str, Any]]) -> None:
    """Add to each target the annotations that would apply to a mention with the same span."""
    # Importing numba takes a third of a second, which an export of mentions should not pay.
    from negscope_core.assertion.propagation import find_applying_annotations

    rows = []
    spans: list[Sequence[int]] = []
    for item in annotations:
        cue_start, cue_stop = len(spans), len(spans) + len(item["cue"])
        spans += (*item["cue"], *_get_target_spans(item))
        kind = _KIND_INDEXES.get(item["kind"], len(_KIND_BITS) - 1) if item["cue"] else 0
        source = SOURCE_NAMES.index(item.get("source"))
        rows.append((0, kind, *item["scope"], cue_start, cue_stop, cue_stop, len(spans), source))
    packed = Annotations(
        np.array(rows, ANNOTATION_DTYPE), np.array(spans, np.int32), np.empty(len(rows), np.float32)
    )
    target_spans = np.array([(0, target["start"], target["end"], 0) for target in targets], np.int32)
    bounds, links = map(
        np.ndarray.tolist, find_applying_annotations(_NO_CHARS, target_spans, packed, _KIND_BITS, True)
    )
    for target, start, stop in zip(targets, bounds, bounds[1:], strict=False):
        for index in links[start:stop]:
            _add_annotation(target, index, annotations[index])


def _add_annotation(target: dict[str, Any], index: int, annotation: Mapping[str, Any]) -> None:
    if index not in target["because"]:
        target["because"].append(index)
        if annotation["kind"] in FLAG_BY_KIND:
            target[FLAG_BY_KIND[annotation["kind"]]] = True

import pytest

from negscope_core.results.findings import collect_findings, collect_targets, get_status


def build_annotation(kind, cue, scope, targets=None, **more):
    return {"kind": kind, "cue": [cue] if cue else [], "scope": scope, "targets": targets, **more}


def describe_targets(annotations):
    return [
        (item["start"], item["end"], item["kind"], get_status(item)) for item in collect_targets(annotations)
    ]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], "present"),
        (["historical"], "historical"),
        (["historical", "negated"], "negated"),
        (["negated", "other_person"], "other_person_negated"),
        (["uncertain", "other_person"], "other_person"),
        (["negated", "resolved", "historical"], "resolved"),
        (["generic"], "generic"),
        (["uncertain", "hypothetical"], "hypothetical"),
    ],
)
def test_get_status_applies_precedence(flags, status):
    assert get_status({"negated": False, **dict.fromkeys(flags, True)}) == status


def test_collect_targets_merges_equal_spans():
    # No history of gout
    both = [
        build_annotation("negation", [0, 2], [0, 18], [[14, 18]]),
        build_annotation("historical", [3, 10], [3, 18], [[14, 18]]),
    ]
    assert collect_targets(both) == [
        {"start": 14, "end": 18, "kind": "negation", "because": [0, 1], "negated": True, "historical": True}
    ]


def test_collect_targets_flags_nested_target():
    # No [history of [gout]]
    outer, inner = collect_targets(
        [
            build_annotation("negation", [0, 2], [0, 18], [[3, 18]]),
            build_annotation("historical", [3, 10], [3, 18], [[14, 18]]),
        ]
    )
    assert inner["negated"] and inner["historical"]
    assert "historical" not in outer


def test_collect_targets_applies_section_flag():
    heading = build_annotation("other_person", [0, 14], [0, 40], [], source="section")
    assert describe_targets([heading, build_annotation("negation", [16, 18], [16, 25], [[19, 25]])]) == [
        (19, 25, "negation", "other_person_negated")
    ]


def test_collect_targets_uses_scopes_without_targets():
    nested = [
        build_annotation("uncertainty", [0, 3], [0, 30]),
        build_annotation("negation", [10, 13], [10, 30]),
    ]
    assert describe_targets(nested) == [(0, 30, "uncertainty", "uncertain"), (10, 30, "negation", "negated")]


def test_collect_targets_separates_slots():
    slots = [build_annotation("city", None, [0, 8]), build_annotation("state", None, [0, 8])]
    assert describe_targets(slots) == [(0, 8, "city", "present"), (0, 8, "state", "present")]


def test_collect_findings_derives_status_keys_for_stored_records():
    mention = {
        "start": 3,
        "end": 8,
        "status": "new",
        "generic": "yes",
        "negated": False,
        "historical": True,
        "because": [0],
    }
    record = {
        "annotations": [build_annotation("historical", [0, 2], [0, 8], confidence=0.9)],
        "mentions": [mention],
    }
    (finding,) = collect_findings(record)
    assert [finding[key] for key in ("status", "affirmed", "confidence", "section")] == [
        "historical",
        True,
        0.9,
        None,
    ]
    assert (finding["mention_status"], finding["mention_generic"], mention["status"]) == ("new", "yes", "new")

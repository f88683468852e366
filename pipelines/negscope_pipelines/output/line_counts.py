"""The additive counts in shard manifests, under flat keys such as `kind/negation`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from negscope_pipelines.output.json_files import parse_json


def sum_counts(parts: Iterable[Mapping[str, Any]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total


def select_counts(prefix: str, counts: Counter[str]) -> dict[str, int]:
    """Return the counts whose keys start with `prefix`, without the prefix, in descending order."""
    selected = [(-count, key.removeprefix(prefix)) for key, count in counts.items() if key.startswith(prefix)]
    return {key: -count for count, key in sorted(selected)}


def count_output_lines(lines: Iterable[bytes], keys: Collection[str]) -> Counter[str]:
    """Return what lines of annotations or rejects added to those `keys` that do not need the text."""
    counts: Counter[str] = Counter()
    for record in map(parse_json, lines):
        if "mentions" not in record:
            counts[f"reject/{record['reason']}"] += 1
            continue
        for annotation in record.get("annotations", ()):
            group = "section" if annotation.get("source") == "section" else "kind"
            counts[f"{group}/{annotation['kind']}"] += 1
        for mention in record["mentions"]:
            counts["mentions"] += 1
            counts.update(f"flag/{name}" for name, value in mention.items() if value is True)
    return Counter({key: count for key, count in counts.items() if key in keys})

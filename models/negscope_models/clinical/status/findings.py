"""Names of findings, for matching in unlabelled text and for replacing mentions in augmentation."""

import gzip
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from negscope_models.clinical.status.corpora import StatusDocument

_ONTOLOGY_PATTERNS = {
    "doid.obo.gz": r'^(?:name: |synonym: ")([^"\n]+)',
    "symp.obo.gz": r'^(?:name: |synonym: ")([^"\n]+)',
    "icd10cm-tabular-2026.xml.gz": r"<(?:desc|note)>([^<]+)<",
}
_SHORT_NAME = re.compile(r"(?!.*\b(?:nos|other|unspecified|obsolete)\b)[a-z][a-z'-]{3,}(?: [a-z'-]+){0,4}")


def load_ontology_names(data_directory: Path) -> list[str]:
    """Load the names of up to five words in the Disease and Symptom Ontologies and ICD-10-CM."""
    names = set()
    for file_name, pattern in _ONTOLOGY_PATTERNS.items():
        content = gzip.decompress((data_directory / "terminologies" / file_name).read_bytes()).decode()
        names.update(re.findall(pattern, content.lower(), re.MULTILINE))
    return sorted(filter(_SHORT_NAME.fullmatch, names))


def count_labelled_names(documents: Sequence[StatusDocument]) -> Counter[str]:
    """Count the lower-case text of each labelled mention of `documents`."""
    return Counter(
        " ".join(document.text[start:end].lower().split())
        for document in documents
        for start, end in document.labels
    )

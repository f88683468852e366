"""Cross-validation folds that keep a note and the sentences extracted from it together."""

import hashlib
from collections.abc import Callable, Sequence

from negscope_core.data.records import Document
from negscope_core.errors import UsageError


def get_note_id(document: Document) -> str:
    """Return the id of the note that `document` is or came from: `note:123` is part of `note`."""
    parts = document.id.split(":")
    while len(parts) > 1 and parts[-1].isdigit():
        parts.pop()
    return ":".join(parts)


def hash_name(name: str) -> int:
    """Return a 48-bit hash that is equal in every process."""
    return int.from_bytes(hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=6).digest())


def split_folds(
    documents: Sequence[Document], k: int, group: Callable[[Document], str] = get_note_id
) -> list[tuple[list[Document], list[Document]]]:
    """Return `k` (training, test) pairs. Groups are assigned evenly, independently of document order."""
    groups = [group(document) for document in documents]
    shuffled = sorted(set(groups), key=lambda name: (hash_name(name), name))
    if not 2 <= k <= len(shuffled):
        raise UsageError(
            f"cannot make {k} folds of {len(shuffled)} notes: k must be between 2 and the note count "
            "(ids such as note:1 and note:2 are one note)"
        )
    fold_by_group = {name: position % k for position, name in enumerate(shuffled)}
    assignments = [(fold_by_group[name], document) for name, document in zip(groups, documents, strict=True)]
    return [
        (
            [doc for fold, doc in assignments if fold != test_fold],
            [doc for fold, doc in assignments if fold == test_fold],
        )
        for test_fold in range(k)
    ]

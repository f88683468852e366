"""Text with inline mention labels, such as `Denies [[chest pain|N]].`

A line `=====` separates documents, and lines that start with `#` at the top of the file are comments.
"""

import re
from collections.abc import Iterator

from negscope_core.assertion.labels import LABELS, STATUS_OF_LABEL, get_label_flags
from negscope_core.data.records import Document
from negscope_core.errors import InputError

_MENTION = re.compile(r"\[\[((?:(?!\[\[).)+?)\|([A-Z]+)\]\]", re.DOTALL)


def parse_status_marked(content: str, source: str) -> Iterator[Document]:
    """Yield each document that has a mention, with its flags and status. Its id is `source-index`."""
    body = re.sub(r"\A(#.*\n)+", "", content)
    for index, marked in enumerate(re.split(r"^=====$", body, flags=re.MULTILINE)):
        text, *parts = _MENTION.split(marked.strip("\n"))
        mentions = []
        for words, label, following in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if label not in LABELS:
                raise InputError(f"{source}, document {index}: a label must be one of {' '.join(LABELS)}")
            span = {"start": len(text), "end": len(text) + len(words)}
            mentions.append(span | get_label_flags(label) | {"status": STATUS_OF_LABEL[label]})
            text += words + following
        if mentions:
            yield Document(f"{source}-{index}", text, mentions)

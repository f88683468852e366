"""The file format of the built-in vocabulary: the fields of a `Terminology` as JSON in gzip."""

import gzip
from importlib.resources import files

import orjson

from negscope_core.terminology.concepts import Concept, Terminology

VOCABULARY_FILE = "vocabulary.json.gz"


def read_vocabulary() -> Terminology:
    content = orjson.loads(
        gzip.decompress((files("negscope_models") / "findings" / VOCABULARY_FILE).read_bytes())
    )
    concepts = {code: Concept(code, name, tuple(xrefs)) for code, name, xrefs in content["concepts"]}
    return Terminology(
        content["terms"], content["codes"], dict(content["modes"]), concepts, content["children"]
    )


def serialize_vocabulary(terminology: Terminology) -> bytes:
    content = {
        "terms": terminology.terms,
        "codes": terminology.codes,
        "modes": list(terminology.modes.items()),
        "concepts": list(map(tuple, terminology.concepts.values())),
        "children": terminology.children,
    }
    return gzip.compress(orjson.dumps(content), mtime=0)

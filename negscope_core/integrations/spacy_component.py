"""`nlp.add_pipe("negscope")`: flags a Doc's spans under the attribute names of negspacy and medspaCy."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

# spaCy imports this module for every pipeline that it builds, so the model's code is reached lazily.
import negscope_core

_RULES_FILE_NAME = "rules.toml"
_FLAG_ATTRIBUTES = {
    "is_negated": "negated",
    "is_uncertain": "uncertain",
    "is_historical": "historical",
    "is_hypothetical": "hypothetical",
    "is_family": "other_person",
    "is_resolved": "resolved",
    "is_generic": "generic",
}
# Prefixed, because medspaCy and others register `section` and the like.
_STATUS_ATTRIBUTES = {
    "is_affirmed": "affirmed",
    "negscope_status": "status",
    "negscope_confidence": "confidence",
    "negscope_section": "section",
}


class SpanFlagger:
    """Flags `doc.ents` and every span group, or the groups named. A flag that the model lacks is None."""

    def __init__(
        self, model: str, rules: str | None, ent_types: list[str], span_keys: list[str], extension_name: str
    ) -> None:
        self._location, self._rules, self._ent_types, self._span_keys = model, rules, ent_types, span_keys
        self._extension_name = extension_name
        self._flag_by_attribute = {extension_name: "negated", **_FLAG_ATTRIBUTES}
        for attribute in (*self._flag_by_attribute, *_STATUS_ATTRIBUTES):
            if not Span.has_extension(attribute):
                Span.set_extension(attribute, default=None if attribute in _STATUS_ATTRIBUTES else False)

    # Lazy: a saved pipeline's config may name paths that are stale until `from_disk` replaces them.
    @cached_property
    def model(self) -> negscope_core.Model:
        return negscope_core.load(self._location, rules=self._rules, mentions_only=True)

    def __call__(self, doc: Doc) -> Doc:
        self._flag_docs([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        for group in minibatch(docs, batch_size):
            self._flag_docs(group)
            yield from group

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """Copy the model and the rules, so that the saved pipeline needs neither original."""
        from negscope_core.storage.decoding import read_text

        self.model.save(path)
        if self._rules:
            (path / _RULES_FILE_NAME).write_bytes(read_text(self._rules).encode())

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> SpanFlagger:
        self._location = str(path.resolve())
        self._rules = self._rules and str(path.resolve() / _RULES_FILE_NAME)
        vars(self).pop("model", None)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return SpanFlagger, (
            self._location,
            self._rules,
            self._ent_types,
            self._span_keys,
            self._extension_name,
        )

    def _flag_docs(self, docs: list[Doc]) -> None:
        inputs = [(doc.text, spans) for doc in docs if (spans := self._collect_spans(doc))]
        results = self.model.annotate_many(
            [text for text, _ in inputs],
            [[(span.start_char, span.end_char) for span in spans] for _, spans in inputs],
        )
        for (_, spans), result in zip(inputs, results, strict=True):
            for span, mention in zip(
                spans, result.mentions or [{"status": None} for _ in spans], strict=True
            ):
                self._set_attributes(span, mention)

    def _set_attributes(self, span: Span, mention: dict[str, Any]) -> None:
        """Add the mention's flags to those that earlier components set. The status covers both."""
        extensions = span._
        earlier_flags = {
            flag: True for name, flag in self._flag_by_attribute.items() if getattr(extensions, name)
        }
        if earlier_flags:
            from negscope_core.results.findings import AFFIRMED_STATUSES, get_status

            mention |= earlier_flags
            if (status := get_status(mention)) != mention["status"]:
                mention |= {"status": status, "affirmed": status in AFFIRMED_STATUSES, "confidence": None}
        for attribute, key in (self._flag_by_attribute | _STATUS_ATTRIBUTES).items():
            setattr(extensions, attribute, mention.get(key))

    def _collect_spans(self, doc: Doc) -> list[Span]:
        named_groups = [doc.spans.get(key, ()) for key in self._span_keys]
        return [
            span
            for group in named_groups or (doc.ents, *doc.spans.values())
            for span in group
            if len(span) and (not self._ent_types or span.label_ in self._ent_types)
        ]


@Language.factory(
    "negscope",
    default_config={
        "model": "clinical",
        "rules": None,
        "ent_types": None,
        "span_keys": None,
        "extension_name": "negex",
    },
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    rules: str | None,
    ent_types: list[str] | None,
    span_keys: list[str] | None,
    extension_name: str,
) -> SpanFlagger:
    return SpanFlagger(model, rules, ent_types or [], span_keys or [], extension_name)

"""Runs a rule-based peer, in the environment that benchmarks/requirements.txt describes.

    PYTHON benchmarks/peers.py flags negspacy < mentions.jsonl
    PYTHON benchmarks/peers.py time negspacy --terms terms.txt --notes notes.jsonl --megabytes 2

Both print one JSON value. Other benchmarks call `run_peer_script`, which needs none of the peers itself.
"""

import argparse
import json
import logging
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

Flags = dict[str, bool]
Span = tuple[int, int]

SENTENCE = "The patient denies chest pain, fever or shortness of breath."
WARM_UP_NOTES = 20
LATENCY_CALLS = 300


def run_peer_script(python: str | Path, *arguments: str | Path, stdin: str = "") -> Any:
    """Run this script with the peers' interpreter, and return what it printed."""
    command = [str(part) for part in (python, __file__, *arguments)]
    return json.loads(
        subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


class SpacyPeer:
    """A spaCy pipeline that sets attributes on entities."""

    def __init__(self, nlp: Any, attributes: dict[str, str]) -> None:
        self.nlp, self.attributes = nlp, attributes

    def flag_spans(self, text: str, spans: Sequence[Span]) -> list[Flags]:
        """Entities may not overlap, so spans that do are flagged in further passes over the text."""
        flags: dict[int, Flags] = {}
        while len(flags) < len(spans):
            doc, entities, used_tokens = self.nlp.make_doc(text), {}, set()
            for index, span in enumerate(spans):
                entity = doc.char_span(*span, label="FINDING", alignment_mode="expand")
                if index not in flags and used_tokens.isdisjoint(tokens := range(entity.start, entity.end)):
                    entities[index] = entity
                    used_tokens.update(tokens)
            doc.ents = list(entities.values())
            doc = self.nlp(doc)
            flags |= {index: self._read_flags(doc[item.start : item.end]) for index, item in entities.items()}
        return [flags[index] for index in range(len(spans))]

    def find_mentions(self, texts: Sequence[str]) -> Iterator[list[Flags]]:
        docs = [self.nlp(texts[0])] if len(texts) == 1 else self.nlp.pipe(texts, batch_size=64)
        return ([self._read_flags(entity) for entity in doc.ents] for doc in docs)

    def _read_flags(self, entity: Any) -> Flags:
        return {flag: bool(entity._.get(attribute)) for flag, attribute in self.attributes.items()}


def build_negspacy(terms: list[str]) -> SpacyPeer:
    """Its default, clinical term set, on a blank pipeline with a sentencizer: its fastest set-up."""
    import spacy
    from negspacy.negation import Negex  # noqa: F401 (registers the component)

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    if terms:
        ruler: Any = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
        ruler.add_patterns([{"label": "FINDING", "pattern": term} for term in terms])
    # The prefix is its documented remedy for entities that hold their own cue, such as "no headache".
    nlp.add_pipe("negex", config={"chunk_prefix": ["no "]})
    return SpacyPeer(nlp, {"negated": "negex"})


def build_medspacy(terms: list[str], tuned: bool = False) -> SpacyPeer:
    """Its default pipeline and rules. `tuned` adds its sectionizer, and ignores cues inside a mention."""
    from loguru import logger
    from medspacy import load
    from medspacy.ner import TargetRule

    logger.remove()
    nlp = load()
    if terms:
        nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, "FINDING") for term in terms])
    else:
        nlp.remove_pipe("medspacy_target_matcher")
    if tuned:
        nlp.replace_pipe("medspacy_context", "medspacy_context", config={"prune_on_target_overlap": True})
        nlp.add_pipe("medspacy_sectionizer")
    attributes = {flag: f"is_{flag}" for flag in ("negated", "uncertain", "historical", "hypothetical")}
    return SpacyPeer(nlp, attributes | {"other_person": "is_family"})


class Nlplite:
    """The steps of its `flash_extractor`, which would otherwise rebuild the dictionary for every note."""

    def __init__(self, terms: list[str]) -> None:
        from nlplite import extractor

        self.extractor = extractor
        self.negex = extractor.NegEx()
        if terms:
            self.patterns = extractor._prepare_patterns(terms, None, True, ";")[0]
            self.automaton = extractor.build_automaton([pattern[2] for pattern in self.patterns])

    def flag_spans(self, text: str, spans: Sequence[Span]) -> list[Flags]:
        scopes = self._find_scopes(text)
        overlaps = ([self.extractor.span_overlaps_any(span, ranges) for ranges in scopes] for span in spans)
        return [
            {"negated": negated, "uncertain": uncertain and not negated} for negated, uncertain in overlaps
        ]

    def find_mentions(self, texts: Sequence[str]) -> Iterator[list[Flags]]:
        for text in texts:
            negated, uncertain = self._find_scopes(text)
            hits = self.extractor._match_terms_in_text(
                text,
                self.patterns,
                self.automaton,
                include_term_string=True,
                include_code_values=False,
                include_start_offset=True,
                include_end_offset=True,
                window_size=None,
                negation_check=True,
                neg_spans=negated,
                unc_spans=uncertain,
                joiner=";",
            )
            yield [{"negated": hit[0].endswith(":N"), "uncertain": hit[0].endswith(":U")} for hit in hits]

    def _find_scopes(self, text: str) -> tuple[Any, Any]:
        scopes = self.negex.scopes(text, window_words=None)
        return scopes["negation"], scopes["uncertainty"]


class OpenMed:
    """Its rule-based context layer with its own section detector. It has no term matcher, so is not timed."""

    def __init__(self, terms: list[str]) -> None:
        from openmed.clinical import assert_context
        from openmed.clinical.sections import detect_sections

        self.assert_context, self.detect_sections = assert_context, detect_sections

    def flag_spans(self, text: str, spans: Sequence[Span]) -> list[Flags]:
        entities = [{"start": start, "end": end, "text": text[start:end]} for start, end in spans]
        return [
            {
                "negated": item["negation"] == "negated",
                "uncertain": item["uncertainty"] == "uncertain" and item["temporality"] != "hypothetical",
                "historical": item["temporality"] == "historical",
                "hypothetical": item["temporality"] == "hypothetical",
                "other_person": item["experiencer"] != "patient",
            }
            for item in self.assert_context(text, entities, sections=self.detect_sections(text))
        ]


PEERS: dict[str, Any] = {
    "medspacy": build_medspacy,
    "medspacy-sectionizer": partial(build_medspacy, tuned=True),
    "negspacy": build_negspacy,
    "nlplite": Nlplite,
    "openmed": OpenMed,
}


def flag_mentions(name: str, lines: Iterator[str]) -> list[list[Flags]]:
    """For each record, the flags that the peer gives each of its mentions."""
    peer = PEERS[name]([])
    records = (json.loads(line) for line in lines if line.strip())
    return [
        peer.flag_spans(item["text"], [(m["start"], m["end"]) for m in item["mentions"]]) for item in records
    ]


def measure_speed(name: str, terms: Path, notes: Path, megabytes: float, sentence: str) -> dict[str, Any]:
    """Warm throughput in MB of text a second. Start-up, reading and writing are not charged to the peer."""
    peer = PEERS[name]([term for line in terms.read_text("utf-8").splitlines() if (term := line.strip())])
    texts, size = [], 0
    with notes.open("rb") as lines:
        for line in lines:
            texts.append(json.loads(line)["text"])
            size += len(texts[-1].encode())
            if size >= megabytes * 1e6:
                break
    list(peer.find_mentions(texts[:WARM_UP_NOTES]))
    wall, cpu = time.perf_counter(), time.process_time()
    mentions = sum(map(len, peer.find_mentions(texts)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    latencies = []
    for _ in range(LATENCY_CALLS):
        started = time.perf_counter()
        list(peer.find_mentions([sentence]))
        latencies.append(time.perf_counter() - started)
    return {
        "peer": name,
        "megabytes": size / 1e6,
        "mentions": mentions,
        "mb_per_s": size / 1e6 / wall,
        "mb_per_cpu_s": size / 1e6 / cpu,
        "sentence_us": statistics.median(latencies) * 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("flags").add_argument("peer", choices=PEERS)
    timing = modes.add_parser("time")
    timing.add_argument("peer", choices=PEERS)
    timing.add_argument("--terms", type=Path, required=True, help="one term a line")
    timing.add_argument("--notes", type=Path, required=True, help="JSONL with a text field")
    timing.add_argument("--megabytes", type=float, default=2, help="how much of the notes to time")
    timing.add_argument("--sentence", default=SENTENCE, help="the text whose median latency is measured")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with redirect_stdout(sys.stderr):
        result = (
            flag_mentions(options.peer, sys.stdin)
            if options.mode == "flags"
            else measure_speed(
                options.peer, options.terms, options.notes, options.megabytes, options.sentence
            )
        )
    print(json.dumps(result))


if __name__ == "__main__":
    main()

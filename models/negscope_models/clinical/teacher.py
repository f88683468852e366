"""Label the unlabelled notes with a fine-tuned MiniLM: `python -m negscope_models.clinical.teacher DATA`.

It needs the `teacher` extra and downloads the encoder. One network does both tasks: on a plain sentence it
tags cues, and on a sentence with one cue marked it tags that cue's scope and targets.
"""

import argparse
import gzip
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, get_linear_schedule_with_warmup

from negscope_core.corpora.folds import get_note_id
from negscope_core.data.batch import Array, Batch
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document, Span
from negscope_core.text.sentences import split_batch
from negscope_core.text.tokens import MAYBE_WRAP
from negscope_models.clinical import corpora

ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
EPOCHS, LEARNING_RATE, PIECES_PER_STEP, MAX_SENTENCE_PIECES = 3, 2e-4, 768, 200
KINDS = tuple(FLAG_BY_KIND)
OUTSIDE, SCOPE, TARGET_START, TARGET_REST, NO_CUE, CUE_REST, CUE_PART, CUE_START = range(8)  # + the kind
IGNORED_LABEL = -100
_LINE_BREAK, _CUE_END, _CUE_OPENERS = 1, 2, 3  # unused entries of the encoder's vocabulary


class Sentence(NamedTuple):
    document: Document
    spans: list[Span]
    pieces: list[list[int]]  # of each token

    def find_tokens(self, spans: Sequence[Span]) -> list[int]:
        return [
            index
            for index, (start, end) in enumerate(self.spans)
            if any(span_start < end and start < span_end for span_start, span_end in spans)
        ]


class EncoderInput(NamedTuple):
    pieces: list[int]
    is_cue: list[int]
    label_positions: list[int]  # where each token's label is read


class Teacher:
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.network = AutoModelForTokenClassification.from_pretrained(
            ENCODER,
            num_labels=CUE_START + len(KINDS),
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.0,
            attn_implementation="eager",  # the fused kernel is twice as slow on short sentences on a CPU
        )
        self.affixes: dict[str, Span] = {}

    def encode_sentences(self, documents: list[Document]) -> list[Sentence]:
        batch = split_batch(Batch.from_documents(documents))
        tokens, sentences = batch.tokens, []
        pieces_by_word: dict[str, list[int]] = {}
        for document_index, document in enumerate(documents):
            token_range = slice(tokens.first[document_index], tokens.first[document_index + 1])
            starts, ends = (
                (offsets[token_range] - batch.bounds[document_index]).tolist()
                for offsets in (tokens.start, tokens.end)
            )
            pieces = []
            for start, end, gap in zip(starts, ends, tokens.gap[token_range].tolist(), strict=True):
                word = document.text[start:end]
                if word not in pieces_by_word:
                    split = self.tokenizer.encode(word, add_special_tokens=False)
                    pieces_by_word[word] = split[:6] or [self.tokenizer.unk_token_id]
                pieces.append([_LINE_BREAK] * (gap >= MAYBE_WRAP and start > 0) + pieces_by_word[word])
            if 0 < sum(map(len, pieces)) < MAX_SENTENCE_PIECES:
                sentences.append(Sentence(document, list(zip(starts, ends, strict=True)), pieces))
        return sentences

    def fit(self, sentences: list[Sentence]) -> None:
        examples = [example for sentence in sentences for example in self._iter_examples(sentence)]
        rng = random.Random(0)
        steps = []
        for _ in range(EPOCHS):
            rng.shuffle(examples)
            groups = [
                [examples[index] for index in group]
                for group in _group_by_length([example[0] for example in examples], 1)
            ]
            steps += rng.sample(groups, len(groups))
        self.network.base_model.embeddings.word_embeddings.weight.requires_grad_(False)
        with torch.no_grad():  # unused entries are nearly identical and frozen, so randomize them
            table = self.network.base_model.embeddings.word_embeddings.weight
            markers = slice(_LINE_BREAK, _CUE_OPENERS + len(KINDS))
            table[markers] = torch.randn_like(table[markers]) * table.std()
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 20, len(steps))
        self.network.train()
        for number, step in enumerate(steps):
            labels = torch.tensor([label for _, labels in step for label in labels])
            loss = torch.nn.functional.cross_entropy(
                self._compute_logits([encoder_input for encoder_input, _ in step]), labels
            )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if number % 100 == 0:
                print(f"step {number} of {len(steps)}: loss {loss.item():.3f}", flush=True)
        self.network.eval()

    def predict_annotations(self, sentences: list[Sentence]) -> list[list[Annotation]]:
        log_probabilities = self._predict_log_probabilities(
            [self._build_input(sentence) for sentence in sentences]
        )
        cues = [
            (index, *cue)
            for index, scores in enumerate(log_probabilities)
            for cue in self._decode_cues(sentences[index], scores)
        ]
        inputs = [self._build_input(sentences[index], kind, cue) for index, kind, cue, _ in cues]
        labels: list[list[Annotation]] = [[] for _ in sentences]
        for (index, kind, cue, confidence), scores in zip(
            cues, self._predict_log_probabilities(inputs), strict=True
        ):
            labels[index].append(_decode_annotation(sentences[index], kind, cue, confidence, scores))
        return labels

    def _build_input(self, sentence: Sentence, kind: str = "", cue: Sequence[Span] = ()) -> EncoderInput:
        encoder_input, cue_tokens = (
            EncoderInput([self.tokenizer.cls_token_id], [0], []),
            sentence.find_tokens(cue),
        )
        for index, pieces in enumerate(sentence.pieces):
            before = [_CUE_OPENERS + KINDS.index(kind)] if index in cue_tokens[:1] else []
            after = [_CUE_END] if index in cue_tokens[-1:] else []
            encoder_input.label_positions.append(
                len(encoder_input.pieces) + len(before) + (pieces[0] == _LINE_BREAK)
            )
            encoder_input.pieces.extend(before + pieces + after)
            encoder_input.is_cue.extend([int(index in cue_tokens)] * len(before + pieces + after))
        encoder_input.pieces.append(self.tokenizer.sep_token_id)
        encoder_input.is_cue.append(0)
        return encoder_input

    def _iter_examples(self, sentence: Sentence) -> Iterator[tuple[EncoderInput, list[int]]]:
        cue_labels = [NO_CUE] * len(sentence.spans)
        for item in sentence.document.annotations or ():
            labels = np.full(len(sentence.spans), OUTSIDE)
            labels[sentence.find_tokens([item.scope])] = SCOPE
            for target in item.targets or ():
                labels[sentence.find_tokens([target])] = TARGET_REST
                labels[sentence.find_tokens([target])[:1]] = TARGET_START
            labels[sentence.find_tokens(item.cue)] = IGNORED_LABEL
            yield self._build_input(sentence, item.kind, item.cue), labels.tolist()
            for number, part in enumerate(item.cue):
                for position, index in enumerate(sentence.find_tokens([part])):
                    cue_labels[index] = (
                        CUE_REST if position else CUE_PART if number else CUE_START + KINDS.index(item.kind)
                    )
                    start, end = sentence.spans[index]
                    if part[0] > start or part[1] < end:
                        self.affixes[sentence.document.text[start:end].lower()] = (
                            part[0] - start,
                            part[1] - start,
                        )
        yield self._build_input(sentence), cue_labels

    def _decode_cues(self, sentence: Sentence, scores: Array) -> list[tuple[str, list[Span], float]]:
        cues: list[tuple[str, list[Span], float]] = []
        previous = NO_CUE
        for (start, end), row in zip(sentence.spans, scores, strict=True):
            label = NO_CUE + int(row[NO_CUE:].argmax())
            if label >= CUE_START:
                word = sentence.document.text[start:end].lower()
                first, last = self.affixes.get(
                    word, (0, 3 if word.startswith("non") and len(word) > 6 else len(word))
                )
                cues.append(
                    (KINDS[label - CUE_START], [(start + first, start + last)], float(np.exp(row[label])))
                )
            elif label == CUE_REST and previous != NO_CUE:
                cues[-1][1][-1] = (cues[-1][1][-1][0], end)
            elif label == CUE_PART and cues:
                cues[-1][1].append((start, end))
            else:
                label = NO_CUE
            previous = label
        return cues

    def _compute_logits(self, inputs: list[EncoderInput]) -> Any:
        """Return a tensor of shape (tokens of all `inputs`, labels)."""
        width = -(-max(len(encoder_input.pieces) for encoder_input in inputs) // 4) * 4
        pieces = torch.tensor([item.pieces + [0] * (width - len(item.pieces)) for item in inputs])
        is_cue = torch.tensor([item.is_cue + [0] * (width - len(item.pieces)) for item in inputs])
        with torch.autocast("cpu", torch.bfloat16):
            logits = self.network(input_ids=pieces, token_type_ids=is_cue, attention_mask=pieces != 0).logits
        label_positions = [
            row * width + position
            for row, encoder_input in enumerate(inputs)
            for position in encoder_input.label_positions
        ]
        return logits.flatten(0, 1)[label_positions].float()

    def _predict_log_probabilities(self, inputs: list[EncoderInput]) -> list[Array]:
        """Return an array of shape (tokens, labels) for each of `inputs`."""
        log_probabilities = {}
        with torch.no_grad():
            for group in _group_by_length(inputs, 3):
                scores = self._compute_logits([inputs[index] for index in group]).log_softmax(1)
                for index, rows in zip(
                    group, scores.split([len(inputs[index].label_positions) for index in group]), strict=True
                ):
                    log_probabilities[index] = rows.numpy()
        return [log_probabilities[index] for index in range(len(inputs))]


def _group_by_length(inputs: list[EncoderInput], size_multiple: int) -> Iterator[list[int]]:
    """Yield batches of indexes of `inputs` with similar lengths, to minimize padding."""
    group: list[int] = []
    for index in sorted(range(len(inputs)), key=lambda index: (len(inputs[index].pieces) + 3) // 4):
        group.append(index)
        if len(group) * len(inputs[index].pieces) >= size_multiple * PIECES_PER_STEP:
            yield group
            group = []
    if group:
        yield group


def _decode_annotation(
    sentence: Sentence, kind: str, cue: list[Span], confidence: float, scores: Array
) -> Annotation:
    """Return the most probable contiguous scope around `cue`, with the targets inside it."""
    cue_tokens, spans = sentence.find_tokens(cue), sentence.spans
    scope_log_odds = np.logaddexp.reduce(scores[:, SCOPE:NO_CUE], axis=1) - scores[:, OUTSIDE]
    lengths = []
    for outward in (scope_log_odds[: cue_tokens[0]][::-1], scope_log_odds[cue_tokens[-1] + 1 :]):
        totals = np.concatenate([[0], np.cumsum(outward)])
        lengths.append(int(totals.argmax()))
        confidence /= float(np.exp(totals - totals.max()).sum())
    first, last = cue_tokens[0] - lengths[0], cue_tokens[-1] + lengths[1]
    targets: list[Span] = []
    in_target = False
    for index in range(first, last + 1):
        start, end = spans[index]
        is_target = (
            index not in cue_tokens
            and np.logaddexp(*scores[index, TARGET_START:NO_CUE]) > scores[index, SCOPE]
        )
        if is_target and in_target and scores[index, TARGET_REST] > scores[index, TARGET_START]:
            targets[-1] = (targets[-1][0], end)
        elif is_target:
            targets.append((start, end))
        elif index == cue_tokens[0] and (start < cue[0][0] or cue[0][1] < end):
            targets.append((start, cue[0][0]) if start < cue[0][0] else (cue[0][1], end))
        in_target = is_target
    return Annotation(
        kind, tuple(cue), (spans[first][0], spans[last][1]), tuple(targets), round(confidence, 2)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds mtsamples")
    data = parser.parse_args().data
    teacher = Teacher()
    labeled = corpora.split_into_sentences(
        corpora.load_selected_sentences(data) + corpora.load_synthetic_examples()
    )
    teacher.fit(teacher.encode_sentences(labeled))
    # A sentence that a labelled note also holds would leak into that note's scores.
    labeled_texts = {
        sentence.text.lower()
        for sentence in labeled + corpora.split_into_sentences(corpora.load_labeled_notes(data))
    }
    distinct = {
        sentence.text.lower(): sentence
        for sentence in corpora.split_into_sentences(corpora.load_unlabeled_notes(data))
    }
    sentences = teacher.encode_sentences(
        [sentence for text, sentence in distinct.items() if text not in labeled_texts]
    )
    lines = []
    for sentence, labels in zip(sentences, teacher.predict_annotations(sentences), strict=True):
        start = int(sentence.document.id.rpartition(":")[2])
        lines.append(
            orjson.dumps([get_note_id(sentence.document), start, start + len(sentence.document.text), labels])
        )
    corpora.TEACHER_LABELS.write_bytes(gzip.compress(b"\n".join(lines) + b"\n", mtime=0))


if __name__ == "__main__":
    main()

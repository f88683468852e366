"""MiniLM's word pieces and their input embeddings, downloaded from the Hugging Face hub."""

from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

from negscope_core.data.batch import Array
from negscope_core.training.status_examples import Phrases

ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
MAX_PIECES = 6


class WordPieces:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()
        with safe_open(hf_hub_download(ENCODER, "model.safetensors"), "numpy") as weights:
            self.vectors: Array = weights.get_tensor("embeddings.word_embeddings.weight")

    def list_whole_words(self) -> list[str]:
        return sorted(word for word in self._tokenizer.get_vocab() if word.isalpha() and word.isascii())

    def split_words(self, words: Sequence[str]) -> Phrases:
        """Return the ids of each word's first MAX_PIECES pieces."""
        unknown = [self._tokenizer.get_vocab()["[UNK]"]]
        encodings = self._tokenizer.encode_batch(list(words), add_special_tokens=False)
        pieces = [encoding.ids[:MAX_PIECES] or unknown for encoding in encodings]
        return Phrases(np.concatenate(pieces), np.r_[0, np.cumsum([len(ids) for ids in pieces])])

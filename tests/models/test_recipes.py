"""Each recipe, on a tiny corpus."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from negscope_core.corpora.gold import read_gold
from negscope_core.corpora.treebanks import Article, TaggedWord
from negscope_core.systems.fast.parameters import TagWeights
from negscope_models.biomedical import recipe as biomedical_recipe
from negscope_models.clinical import corpora
from negscope_models.clinical import recipe as clinical_recipe
from negscope_models.clinical.status.corpora import StatusDocument
from negscope_models.tagger import recipe as tagger_recipe
from negscope_models.words import recipe as words_recipe
from tests.core.samples import slice_spans

NOUNS = ("protein", "receptor", "kinase", "ligand", "enzyme", "antibody")


def get_scope_texts(model, text):
    return slice_spans(text, [item.scope for item in model.annotate(text).annotations])


def test_clinical_recipe_builds_model_and_card(monkeypatch, tmp_path):
    documents = read_gold(corpora.MODEL_DIRECTORY / "text" / "plain-denials.marked").documents
    documents = [replace(document, id=f"note{index}") for index, document in enumerate(documents)]
    loaders = ("labeled_notes", "selected_sentences", "synthetic_examples", "pseudo_labeled_sentences")
    for index, name in enumerate(loaders):
        monkeypatch.setattr(corpora, f"load_{name}", lambda *_, index=index: documents[index::4][:12])
    status_documents = [
        StatusDocument(name, "marked", "No rash.", {(3, 7): "N"}) for name in ("dev-1", "train-1")
    ]
    monkeypatch.setattr(clinical_recipe, "load_status_documents", lambda _: status_documents)
    model, card = clinical_recipe.build_model(tmp_path, 1)
    assert get_scope_texts(model, "No fever.") == ["No fever"]
    assert "- 12 whole notes, with" in card
    assert "### 8 whole notes, 3-fold" in card
    assert "on 1 mentions" in card


def test_biomedical_recipe_builds_model_and_card(tmp_path):
    (tmp_path / "bioscope").mkdir()
    for name, nouns in {"abstracts.xml": NOUNS, "full_papers.xml": NOUNS[:2]}.items():
        documents = "".join(
            f'<Document><DocID>{name}{noun}</DocID><sentence>We saw <xcope id="{noun}">'
            f'<cue type="negation" ref="{noun}">no</cue> {noun}</xcope>.</sentence></Document>'
            for noun in nouns
        )
        (tmp_path / "bioscope" / name).write_text(
            f"<Annotation><DocumentSet>{documents}</DocumentSet></Annotation>"
        )
    model, card = biomedical_recipe.build_model(tmp_path, 1)
    assert get_scope_texts(model, "We saw no peptide.") == ["no peptide"]
    assert "The 6 abstracts and 2 full papers" in card
    assert card.count("| negation ") == 2


def test_tagger_recipe_scores_held_out_articles():
    sentence = [
        TaggedWord("The", "DT", "B-NP"),
        TaggedWord("cell", "NN", "I-NP"),
        TaggedWord("died", "VBD", "B-VP"),
    ]
    articles = [
        Article(f"{treebank}:{index}", [sentence]) for treebank in ("craft", "genia") for index in range(10)
    ]
    tagger, card = tagger_recipe.build_tagger(articles)
    assert list(tagger.tag([["The", "cell", "died"]]).pos) == ["DT", "NN", "VBD"]
    assert "54 words of 18 articles" in card
    assert "100.0" in card


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_words_recipe_builds_restorable_tag_weights(monkeypatch):
    monkeypatch.setattr(words_recipe, "CLUSTER_COUNT", 3)
    monkeypatch.setattr(words_recipe, "DIMENSIONS", 4)
    contexts = {"NN": "a", "JJ": "very", "VBD": "it", "VBN": "was", "VBG": "while", "VB": "to"}
    tagged = [
        [(noun, "NN"), (word, "RB"), ("cut", pos), (".", ".")]
        for noun, (pos, word) in product(NOUNS, contexts.items())
    ]
    tagged += [[("cut", "VB")]] * 6
    settings, arrays = words_recipe.build_word_classes(tagged)
    assert len(arrays["keys"]) == len(arrays["entries"]) > len(words_recipe.read_listed_classes())
    assert settings["written_classes"]
    assert np.abs(TagWeights.restore(settings, arrays).weights).sum(axis=0).all()

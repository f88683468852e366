import gzip
import json

import pytest

from negscope_core.corpora.marked import parse_marked
from negscope_core.data.records import Document
from negscope_core.model import Model
from negscope_core.training.fast.fitting import fit_system

SPANISH_GOLD = """kind N negation

> Paciente niega fiebre.
N {niega} [fiebre]

> Paciente sin edema.
N {sin} [edema]

> Tiene tos desde ayer.

"""


def is_foreign(model, text):
    return model.run([Document("", "No fever."), Document("", text)]).foreign_documents == (1,)


@pytest.mark.parametrize(
    "text",
    [
        "Paciente niega fiebre. Sin edema. Se descarta sepsis. Madre con diabetes.",
        "PACIENTE SIN FIEBRE NI TOS, NIEGA DOLOR",
        "No se observa derrame pleural ni neumotórax en la radiografía.",
        "Kein Hinweis auf Sepsis. Keine Depression.",
        "Pas de fracture. Absence de pneumothorax.",
        "<p>Pas de fi&egrave;vre, pas de toux.</p>",
        "Não há sinais de pneumonia.",
        "Nessuna evidenza di polmonite.",
        "Geen koorts, geen hoest.",
        "Признаков пневмонии нет. CT 2024",
        "患者否认发热和咳嗽。",
    ],
)
def test_language_checker_rejects_other_language(clinical, text):
    assert is_foreign(clinical, text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "58M HTN DM2 c/o CP x2d. LA 4.2, PAS neg, ET tube, DES x2, AS, MS, DE, EN, UN",
        "de novo mutation, de Quervain tenosynovitis",
        "Dr. de la Cruz, van der Woude syndrome, en bloc resection",
        "α-thal, β blocker, 50 μg, ΔMS",
        "HIV -ve, HBV -ve, HCV -ve, TB -ve, Rh +ve",
        "prednisone 20 mg po qd, lasix 40 mg po od, Na 134, KCl er 20 po",
        "Hay fever",
        "mae x4",
        "pt c/o sob, cough sans fever",
        'She says "no tengo fiebre ni dolor" and has had a cough for two days.',
    ],
)
def test_language_checker_accepts_english_and_shorthand(clinical, text):
    assert not is_foreign(clinical, text)


def test_language_checker_accepts_language_of_model_cues():
    model = Model(fit_system(list(parse_marked(SPANISH_GOLD * 6, "spanish"))))
    assert not is_foreign(model, "Paciente niega fiebre. Sin edema. Madre con diabetes.")
    assert is_foreign(model, "Kein Hinweis auf Sepsis. Keine Depression.")


def test_annotate_returns_no_mentions_for_foreign_text(clinical):
    with pytest.warns(UserWarning, match="language"):
        foreign, english = clinical.annotate_many(
            ["Paciente sin edema.", "No edema."], [[(13, 18)], [(3, 8)]]
        )
    assert (foreign.mentions, foreign.reject_reason) == ([], "not in the model's language")
    assert (english.mentions[0]["negated"], english.reject_reason) == (True, None)


def test_language_checker_accepts_every_corpus_note(clinical, shared_data):
    for name in ("primock57", "vaers", "acibench"):
        lines = gzip.decompress((shared_data / f"unlabelled/{name}.jsonl.gz").read_bytes()).splitlines()
        assert (
            clinical.run([Document("", json.loads(line)["text"]) for line in lines]).foreign_documents == ()
        )

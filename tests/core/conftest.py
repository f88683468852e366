from importlib.resources import files
from itertools import product

import pytest

from negscope_core.corpora.marked import parse_marked
from negscope_core.systems.morante2009.system import MoranteSystem
from negscope_core.training.fast.fitting import train_system


@pytest.fixture(scope="session")
def synthetic_documents():
    directory = files("negscope_models") / "clinical/text"
    names = ("cue-phrases", "chest-films", "lists-and-signs", "other-people")
    return [
        document
        for name in names
        for document in parse_marked((directory / f"{name}.marked").read_text("utf-8"), name)
    ]


@pytest.fixture(scope="session")
def train_documents(synthetic_documents):
    return synthetic_documents[::4]


@pytest.fixture(scope="session")
def test_documents(synthetic_documents):
    return synthetic_documents[1::4]


@pytest.fixture(scope="session")
def fast_system(train_documents):
    return train_system(train_documents)


SENTENCE_TEMPLATES = """\
> The patient has no {0}, but the {1} persists.
N {{no}} {0}

> The {0} was not seen.
N The {0} was {{not}} seen

> We found not only {0} but also {1}.

> It caused neither {0} nor {1}.
N {{neither}} {0} {{nor}} {1}

> We saw {0} rather than {1}, and she is afebrile.
N {{rather than}} {1}
N {{a}}febrile

> The drug may cause {0}; the {1} is old.
G {{may}} cause {0}

"""


@pytest.fixture(scope="session")
def invented_gold():
    pairs = product(("fever", "chest pain", "renal failure", "edema"), ("cough", "skin rash"))
    content = "kind N negation\nkind G guess\n" + "".join(SENTENCE_TEMPLATES.format(*pair) for pair in pairs)
    return list(parse_marked(content, "invented"))


@pytest.fixture(scope="session")
def morante(invented_gold):
    return MoranteSystem.train(invented_gold)

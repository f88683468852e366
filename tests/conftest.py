from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The outside corpora, which are never committed."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def clinical():
    import negscope_core

    return negscope_core.load("clinical")


@pytest.fixture(scope="session")
def hard_cases():
    """A test set: never trained on, and never a gate."""
    from negscope_core.corpora.gold import read_gold

    return read_gold(Path(__file__).parent / "data" / "hard_cases.jsonl").documents

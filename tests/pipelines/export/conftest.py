import pytest

from tests.pipelines.commands import NOTES, TERMS, run_negscope


@pytest.fixture(scope="session")
def example_output(tmp_path_factory):
    output = tmp_path_factory.mktemp("run") / "out"
    options = ("--terms", TERMS, "--keep", "patient_id", "--keep", "date", "--workers", 1)
    assert run_negscope("annotate", NOTES, "-o", output, *options) == 0
    return output

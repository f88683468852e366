import pytest

from negscope_core.readers.versions import parse_version


@pytest.mark.parametrize(
    "values",
    [
        [None, 0, "1", "v1.5", 2.0, "10"],
        ["unknown", "2024-01-02", "2024-01-02 10:00:00.123", "2024-01-02T09:00:00-05:00"],
    ],
)
def test_parse_version_preserves_order(values):
    versions = list(map(parse_version, values))
    assert versions == sorted(set(versions)) and versions[0] == 0


def test_read_sets_the_version_of_documents_and_retractions(read):
    note, retraction = read("notes.csv", "id,version,ISERROR,text\n7,2,,a\n7,1,1,b\n", raw=True)
    assert note.version > retraction.version > 0

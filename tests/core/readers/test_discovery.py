import os

import pytest

from negscope_core.errors import InputError, UsageError
from negscope_core.readers.discovery import disambiguate_names, find_sources


@pytest.fixture
def archive(tmp_path):
    for name in ("a.JSONL.gz", "x/note.txt", "y/note.txt", "y/scan.pdf", ".cache/b.txt", "odd[1].csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def list_names(*inputs):
    return [source.name for source in find_sources(inputs)[0]]


def test_find_sources_recurses_and_lists_skipped_files(archive):
    os.mkfifo(archive / "pipe.txt")
    (archive / "x/loop").symlink_to(archive)
    sources, skipped = find_sources([archive])
    assert [source.name for source in sources] == ["a.JSONL.gz", "odd[1].csv", "x/note.txt", "y/note.txt"]
    assert [(os.path.basename(item.source), item.reason) for item in skipped] == [
        ("b.txt", "hidden"),
        ("pipe.txt", "not a regular file"),
        ("scan.pdf", "unknown type of file"),
    ]


@pytest.mark.parametrize("pattern", ["**/*.txt", "**.txt", "?/note.*", "[xy]"])
def test_find_sources_matches_globs_by_depth(archive, pattern):
    assert list_names(f"{archive}/{pattern}") == ["x/note.txt", "y/note.txt"]


def test_find_sources_returns_a_linked_file_once(archive):
    (archive / "x/z-latest.txt").symlink_to(archive / "x/note.txt")
    assert list_names(archive / "x", archive / "y/../x/note.txt", archive / "odd[1].csv") == [
        "odd[1].csv",
        "note.txt",
    ]


def test_disambiguate_names_lengthens_equal_names(archive):
    sources, _ = find_sources([archive / "x", archive / "y"])
    disambiguate_names(sources, reserved_names=())
    assert [source.name for source in sources] == ["x/note.txt", "y/note.txt"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.csv", "no such file"), ("*.parquet", "no file matches"), ("y/scan.pdf", "unknown type of file")],
)
def test_find_sources_raises_if_an_input_has_no_file(archive, name, message):
    with pytest.raises(InputError, match=message):
        list_names(archive / name)


def test_find_sources_refuses_other_url_schemes():
    with pytest.raises(UsageError, match="not supported"):
        list_names("ftp://localhost/notes.csv")

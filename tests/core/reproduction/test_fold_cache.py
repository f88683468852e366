from functools import partial

from negscope_core.reproduction.fold_cache import compute_fingerprint, run_cached


def test_run_cached_recomputes_only_missing_or_corrupt_results(tmp_path):
    run_cached({name: partial(str, "old") for name in "ab"}, tmp_path / "cache", workers=1)
    (tmp_path / "cache" / "b.json").write_text('"ol')
    results = run_cached({name: partial(str, "new") for name in "abc"}, tmp_path / "cache", workers=1)
    assert results == {"a": "old", "b": "new", "c": "new"}


def test_compute_fingerprint_depends_on_data_and_code(tmp_path):
    data = tmp_path / "corpus.xml"
    data.write_text("one")
    before = compute_fingerprint([data], ["slots"])
    assert compute_fingerprint([data], ["slots"]) == before
    assert compute_fingerprint([data], []) != before
    data.write_text("two")
    assert compute_fingerprint([data], ["slots"]) != before

"""Runs the folds of a reproduction on several cores, and keeps their results so that a run can resume."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson

from negscope_core.storage.filesystem import write_bytes

Job = Callable[[], Any]  # picklable; returns JSON values

_CORE_DIRECTORY = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "numba", "scikit-learn", "python-crfsuite")
_logger = logging.getLogger(__name__)


def compute_fingerprint(inputs: Iterable[Path], other_systems: Iterable[str]) -> str:
    """Changes with the files in `inputs`, the learners' versions, and any core code but `other_systems`'."""
    unused = {_CORE_DIRECTORY / "systems" / name for name in other_systems}
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for root in (_CORE_DIRECTORY, *inputs):
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_file() and "__pycache__" not in path.parts and unused.isdisjoint(path.parents):
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def run_cached(jobs: Mapping[str, Job], cache_directory: Path, workers: int) -> dict[str, Any]:
    """Each job's result by its name, which also names its file in `cache_directory`."""
    from sklearn.utils.parallel import Parallel, delayed

    results = {}
    for name in jobs:
        try:
            results[name] = orjson.loads((cache_directory / f"{name}.json").read_bytes())
        except OSError, ValueError:
            continue
    _logger.info("%s: %d of %d folds are cached", cache_directory, len(results), len(jobs))
    pending = [delayed(_run_job)(name, job) for name, job in jobs.items() if name not in results]
    for name, result in Parallel(min(workers, len(pending)) or 1, return_as="generator_unordered")(pending):
        write_bytes(cache_directory / f"{name}.json", result)
        results[name] = orjson.loads(result)
        _logger.info("%s: done (%d of %d)", name, len(results), len(jobs))
    return {name: results[name] for name in jobs}


def _run_job(name: str, job: Job) -> tuple[str, bytes]:
    return name, orjson.dumps(job())

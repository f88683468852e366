"""Name a model with its terms and rules, so that each process loads it once and no model is pickled."""

import os
import platform
import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import negscope_core
from negscope_core.errors import ModelError
from negscope_core.storage import filesystem
from negscope_core.terminology.concepts import BUILT_IN_TERMS

if TYPE_CHECKING:
    from negscope_core.model import Model

_MAX_CACHED_MODELS = 4
_model_cache: dict[ModelSpec, Model] = {}
_model_cache_lock = threading.Lock()


class ModelIdentity(NamedTuple):
    """negscope's version, and the digests of the files that a model was loaded from."""

    version: str
    model: str
    terms_file: str | None
    rules_file: str | None

    @classmethod
    def from_model(cls, model: Model) -> ModelIdentity:
        terms, rules = (None if part is None else part.digest for part in (model.terms, model.rules))
        return cls(negscope_core.__version__, model.hash, terms, rules)


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """The arguments of `negscope_core.load`. Every field must be hashable."""

    model: str = "clinical"
    terms: str | None = None
    rules: str | None = None
    mentions_only: bool = False
    concepts: tuple[str, ...] = ()
    identity: ModelIdentity | None = None  # set by `pin_identity`

    def get_locations(self) -> list[str]:
        """Return the paths and URLs that a worker must be able to read. Shipped files have none."""
        return [location for location in self._get_locations_by_field().values() if location]

    def with_absolute_paths(self) -> ModelSpec:
        """Return a copy that a worker in another working directory can load."""
        # Symbolic links stay unresolved, because a link's own suffix gives its format.
        paths = {
            name: os.path.abspath(location)
            for name, location in self._get_locations_by_field().items()
            if location and not filesystem.is_remote(location)
        }
        return replace(self, **paths)  # type: ignore[arg-type]

    def pin_identity(self) -> ModelSpec:
        """Load the files now, and return a copy whose `load` refuses any other version of them."""
        model = self._load_files()
        pinned = replace(self, identity=ModelIdentity.from_model(model))
        with _model_cache_lock:
            _cache_model(pinned, model)
        return pinned

    def get_identity(self) -> ModelIdentity:
        return self.identity or ModelIdentity.from_model(self.load())

    def load(self) -> Model:
        with _model_cache_lock:
            if self not in _model_cache:
                _cache_model(self, self._load_and_verify())
            return _model_cache[self]

    def _get_locations_by_field(self) -> dict[str, str | None]:
        from negscope_core.storage.bundle import SHIPPED_MODELS

        model = None if self.model in SHIPPED_MODELS else self.model
        terms = None if self.terms == BUILT_IN_TERMS else self.terms
        return {"model": model, "terms": terms, "rules": self.rules}

    def _load_files(self) -> Model:
        return negscope_core.load(
            self.model,
            terms=self.terms,
            concepts=self.concepts,
            rules=self.rules,
            mentions_only=self.mentions_only,
        )

    def _load_and_verify(self) -> Model:
        if self.identity is None:
            return self._load_files()
        worker = f"the worker on {platform.node()}"
        if self.identity.version != negscope_core.__version__:
            raise ModelError(
                f"{worker} has negscope {negscope_core.__version__}, not {self.identity.version}"
            )
        model = self._load_files()
        for name, actual in ModelIdentity.from_model(model)._asdict().items():
            if actual != getattr(self.identity, name):
                part = name.replace("_", " ")
                raise ModelError(f"{worker} has a different {part} from the one that the run started with")
        return model


def _cache_model(spec: ModelSpec, model: Model) -> None:
    _model_cache[spec] = model
    if len(_model_cache) > _MAX_CACHED_MODELS:
        del _model_cache[next(iter(_model_cache))]

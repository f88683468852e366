"""The annotation systems, and the stages that each of them implements."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from negscope_core.errors import ModelError

if TYPE_CHECKING:
    from negscope_core.data.batch import Array, Batch

SYSTEM_NAMES = ("fast", "morante2009", "desitter2003", "slots")


class System(Protocol):
    """A trained annotator. Its stages run in order on a batch that has tokens and sentences."""

    name: ClassVar[str]
    stores_words: ClassVar[bool]  # whether a saved model holds words of its training text
    kinds: tuple[str, ...]
    has_targets: bool
    cue_words: tuple[str, ...]  # lower-case cues that a summary may name

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Invert `export`, without importing scikit-learn or CRFsuite. Unknown keys are ignored."""

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return every learned parameter, as JSON values and numeric arrays."""

    def filter_sentences(self, batch: Batch) -> None:
        """Set `batch.kept`."""

    def detect_cues(self, batch: Batch) -> None:
        """Set `batch.cues` from the kept sentences."""

    def tag_scopes(self, batch: Batch) -> None:
        """Set `batch.annotations`. The cues may come from gold or site rules, and lie in any sentence."""


def get_system_class(name: str) -> type[System]:
    """Return the class of the system `name`. Only that system is imported, which shortens start-up."""
    match name:
        case "fast":
            from negscope_core.systems.fast.system import FastSystem

            return FastSystem
        case "morante2009":
            from negscope_core.systems.morante2009.system import MoranteSystem

            return MoranteSystem
        case "desitter2003":
            from negscope_core.systems.desitter2003.system import DeSitterSystem

            return DeSitterSystem
        case "slots":
            from negscope_core.systems.slots.system import SlotSystem

            return SlotSystem
    raise ModelError(f"there is no system called {name!r}; choose one of {', '.join(SYSTEM_NAMES)}")

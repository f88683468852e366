"""Feature templates, and how a bundle records them.

A template has a fixed id and a name. The name lists the one to four values that it combines, such as
"kind tag passed"; each value is a field of the record that a feature extractor fills. A feature's id is a
hash of the template's id and those values, so templates with one id share their weights.

A bundle records its templates, and its model uses only those. Adding a template therefore affects no saved
model, and a bundle that needs a removed or unknown one is refused.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.errors import ModelError

type Template = tuple[int, str]  # id and name
type Templates = tuple[Template, ...]
type Record = Any  # one item of a structured array, which kernels pass by reference


def define_values(names: str, **array_lengths: int) -> np.dtype[Any]:
    """Return a record type with an int64 field for each of `names`, and an int64 array for each keyword."""
    arrays = [(name, np.int64, (length,)) for name, length in array_lengths.items()]
    return np.dtype([*((name, np.int64) for name in names.split()), *arrays], align=True)


def list_value_names(values: np.dtype[Any]) -> list[str]:
    """Return the name of each int64 in a record of `values`. An array's items are `name.0`, `name.1`, ..."""
    return [
        ".".join([name, *map(str, index)])
        for name in values.names or ()
        for index in np.ndindex(values[name].shape)
    ]


def assign_columns(templates: Templates, supported: Templates) -> Array:
    """Return uint8 (supported,): each template's column in a row of feature ids. `templates` come first."""
    ordered = list(dict.fromkeys([*templates, *supported]))
    return np.array([ordered.index(template) for template in supported], np.uint8)


def restore_templates(
    settings: Mapping[str, Any], key: str, supported: Templates, templates_0_1_0: Templates
) -> Templates:
    """Return the templates in `settings[key]`. A bundle of 0.1.0 has none, and gets `templates_0_1_0`."""
    try:
        templates = tuple(dict.fromkeys((id_, name) for id_, name in settings.get(key, templates_0_1_0)))
    except TypeError, ValueError:
        raise ModelError(f"setting {key} is not a list of [id, name] pairs") from None
    for template_id, name in templates:
        if (template_id, name) not in supported:
            raise ModelError(
                f"{key} has the feature template {template_id} ({name}), which this negscope does not "
                "support; upgrade negscope, or train the model again"
            )
    return templates

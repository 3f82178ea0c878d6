"""The registry of model kinds. Each module sets `KIND`, and its name, hyphenated, is a `Definition.model`."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Kind:
    """`make` takes the settings and `random_state`, and returns a scikit-learn regressor.

    `needs_scaling` standardises the inputs and target, because scikit-learn treats differences as small as those
    between strains as rounding error. `has_formula` is true if `unfold` supports the regressor.
    """

    make: Callable[..., Any]
    needs_scaling: bool = False
    has_formula: bool = False

    @property
    def settings(self) -> list[str]:
        return [name for name in inspect.signature(self.make).parameters if name != "random_state"]


KIND_NAMES = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))

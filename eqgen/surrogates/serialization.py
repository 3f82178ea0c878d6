"""The JSON file of a fitted network or ANFIS."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Variable, dump_versioned_json, load_versioned_json, to_identifier
from eqgen.expressions.json_files import write_text_atomically
from eqgen.surrogates.scaling import VariableRanges


class SerializableRegressor(RegressorMixin, BaseEstimator, ABC):
    """Saves and loads the parameters, variables and ranges. A subclass adds the rest of its fitted state."""

    _FILE_KIND: ClassVar[str]
    _FORMAT_VERSION: ClassVar[int]
    ranges_: VariableRanges
    n_epochs_: int

    def save(self, path: str | PathLike[str]) -> None:
        write_text_atomically(path, self.to_json())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return load_versioned_json(path, cls._FILE_KIND, cls._FORMAT_VERSION, cls._from_dict)

    def to_json(self) -> str:
        """Return the text that `save` writes. A `RandomState` instance is not serializable, and becomes null."""
        check_is_fitted(self)
        ranges = self.ranges_
        content = {
            "settings": {
                name: None if isinstance(value, np.random.RandomState) else np.asarray(value).tolist()
                for name, value in self.get_params().items()
            },
            "target": _dump_variable(ranges.target, ranges.target_low, ranges.target_high),
            "inputs": list(map(_dump_variable, ranges.inputs, ranges.low, ranges.high, strict=True)),
            "columns": self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None,
            "epochs": self.n_epochs_,
        }
        return dump_versioned_json(self._FILE_KIND, self._FORMAT_VERSION, content | self._dump_state())

    @classmethod
    def _from_dict(cls, content: Mapping[str, Any]) -> Self:
        entries = [*content["inputs"], content["target"]]
        *inputs, target = variables = [_read_variable(entry) for entry in entries]
        if not inputs or len({variable.name for variable in variables}) < len(variables):
            raise ValueError("It needs at least one input, and a different name for each variable.")
        low, high = read_array([entry["range"] for entry in entries], (len(entries), 2), "range").T
        if (low > high).any():
            raise ValueError("A range ends below its start.")
        model = cls().set_params(**content["settings"])
        model.ranges_ = VariableRanges(tuple(inputs), target, low[:-1], high[:-1], float(low[-1]), float(high[-1]))
        model.n_features_in_, model.n_epochs_ = len(inputs), int(content["epochs"])
        if content["columns"] is not None:
            model.feature_names_in_ = np.array(content["columns"], dtype=object).reshape(len(inputs))
        model._restore_state(content)
        return model

    @abstractmethod
    def _dump_state(self) -> dict[str, Any]: ...

    @abstractmethod
    def _restore_state(self, content: Mapping[str, Any]) -> None:
        """Set the attributes that `_dump_state` wrote. Raise ValueError if `content` is malformed."""


def read_array(values: Any, shape: tuple[int, ...], name: str) -> FloatArray:
    """Return the JSON entry `name` as an array. Raise ValueError unless it has `shape` and is finite."""
    array = np.array(values, dtype=object)
    if array.shape != shape or not all(type(value) in (int, float) and np.isfinite(value) for value in array.flat):
        raise ValueError(f"{name} should hold {' x '.join(map(str, shape)) or 1} finite numbers.")
    return array.astype(float)


def _dump_variable(variable: Variable, low: float, high: float) -> dict[str, Any]:
    return asdict(variable) | {"range": [float(low), float(high)]}


def _read_variable(entry: Mapping[str, Any]) -> Variable:
    fields = {key: value for key, value in entry.items() if key != "range"}
    # The name must be an identifier, because it is written into formulas and generated programs.
    if not all(isinstance(value, str) for value in fields.values()) or to_identifier(entry["name"]) != entry["name"]:
        raise ValueError(f"{entry['name']!r} is not a valid variable.")
    return Variable(**fields)

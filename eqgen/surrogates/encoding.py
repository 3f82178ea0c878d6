"""Dummy encoding of categorical inputs. The most frequent level is the reference, and has no indicator column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.data import infer_variables
from eqgen.expressions import Lookup, NamedTerm, Variable, to_identifier
from eqgen.expressions.ast.definitions import make_unique_name


@dataclass(frozen=True)
class EncodedInput:
    """One input and the indices of its `columns` in the encoded matrix. Only a category has `levels`."""

    variable: Variable
    columns: tuple[int, ...]
    levels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class EncodedFeatures:
    """A numeric matrix, `values`, with one of `variables` for each column. `indicators` define the dummy columns."""

    values: FloatArray
    variables: tuple[Variable, ...]
    inputs: tuple[EncodedInput, ...]
    indicators: tuple[NamedTerm, ...]

    @classmethod
    def from_data(cls, X: Any, y: Any) -> Self:
        """Encode the text columns of `X`. `y` only reserves the target's name."""
        input_variables, target = infer_variables(X, y)
        used_names = {variable.name for variable in (*input_variables, target)}
        columns: dict[Variable, FloatArray] = {}
        inputs, indicators = [], []
        for variable, (_, cells) in zip(input_variables, pd.DataFrame(X).infer_objects().items(), strict=True):
            first_column = len(columns)
            levels: tuple[str, ...] = ()
            if pd.api.types.is_numeric_dtype(cells):
                columns[variable] = cells.to_numpy(float, na_value=np.nan)
                if not np.isfinite(columns[variable]).all():
                    raise InputError(f'"{variable.name}" has empty or non-finite cells. Fill them, or drop those rows.')
            else:
                labels = _convert_to_labels(cells)
                levels = tuple(labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
                for level in levels[1:] or levels:
                    name = make_unique_name(to_identifier(f"{variable.name}_{level or 'blank'}"), used_names)
                    used_names.add(name)
                    lookup = Lookup(variable.name, tuple((other, float(other == level)) for other in levels))
                    indicators.append(NamedTerm(Variable(name, "-", f"{name} [-]"), lookup))
                    columns[indicators[-1].variable] = (labels == level).to_numpy(float)
            inputs.append(EncodedInput(variable, tuple(range(first_column, len(columns))), levels))
        return cls(np.column_stack(list(columns.values())), tuple(columns), tuple(inputs), tuple(indicators))

    def drop_rows(self) -> Self:
        """Return the encoding without its `values`."""
        return replace(self, values=self.values[:0].copy())

    def encode_rows(self, X: Any) -> FloatArray:
        """Return the matrix of other rows of the same columns. An unseen level is encoded as the reference level."""
        frame, columns = pd.DataFrame(X), []
        if frame.shape[1] != len(self.inputs):
            raise InputError(f"`X` has {frame.shape[1]} columns. Pass the {len(self.inputs)} that were fitted.")
        for entry, (_, cells) in zip(self.inputs, frame.items(), strict=True):
            if entry.levels:
                labels = _convert_to_labels(cells)
                columns += [(labels == level).to_numpy(float) for level in entry.levels[1:] or entry.levels]
            else:
                columns.append(cells.to_numpy(float, na_value=np.nan))
        return np.column_stack(columns)


def _convert_to_labels(cells: pd.Series) -> pd.Series:
    return cells.astype(object).fillna("").astype(str)

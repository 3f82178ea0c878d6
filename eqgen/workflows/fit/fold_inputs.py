"""Repeats, without each fold, the choice of which inputs with gaps to keep."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.errors import InputError
from eqgen.data import Column, Dataset
from eqgen.data.headers import split_header
from eqgen.expressions import Equation, NamedTerm, Number, Variable
from eqgen.model_selection import Fold
from eqgen.model_selection.duplicates import find_duplicates
from eqgen.model_selection.groups import encode_group_labels, label_replicates
from eqgen.symbolic.settings import Steering
from eqgen.symbolic.steering.search_config import SearchConfig, resolve_search_config


@dataclass(frozen=True, eq=False)
class FoldInputs:
    """The rows and the config of a fold that chose other inputs than the fit to all rows did.

    That fit lacks the columns in `medians`, so the fold's models are scored with those columns fixed.
    """

    training: Dataset
    config: SearchConfig
    medians: dict[Variable, float]

    def convert_rows(self, rows: Dataset) -> Dataset:
        """Return `rows` of the fit's dataset with this fold's columns."""
        constants = {variable: np.full(len(rows), median) for variable, median in self.medians.items()}
        columns = {**rows.values, **constants}
        return self.training.with_rows({v: columns[v] for v in self.training.values}, rows.measured)

    def fix_extra_inputs(self, equation: Equation) -> Equation:
        """Return `equation` with each input in `medians` as a constant term."""
        terms = tuple(NamedTerm(v, Number(self.medians[v])) for v in equation.inputs if v in self.medians)
        inputs = tuple(variable for variable in equation.inputs if variable not in self.medians)
        return replace(equation, inputs=inputs, terms=(*terms, *equation.terms))


def list_steered_columns(steering: Steering, columns: Sequence[Column]) -> list[str]:
    """Return the names of the `columns` that `steering` mentions, by symbol or by header."""
    names = (*steering.require, *steering.increasing, *steering.decreasing, *steering.repeating, *steering.proportional)
    names += tuple(bound for bound in (steering.at_least, steering.at_most) if isinstance(bound, str))
    text = "\n".join([steering.form, steering.piecewise, *steering.anchors, *steering.pi_groups, *names])

    def is_mentioned(name: str) -> bool:
        return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))

    return [c.name for c in columns if any(map(is_mentioned, (c.name, split_header(c.variable.header).label)))]


def select_fold_inputs(
    dataset: Dataset, config: SearchConfig, fold: Fold, build_with_inputs: Callable[[Sequence[str]], Dataset]
) -> FoldInputs | None:
    """Return None if the rows outside `fold` choose the inputs of `dataset`, as they do where nothing has gaps."""
    names, withheld = dataset.select_fold_inputs(*fold), np.delete(dataset.row_numbers, fold[0])
    if set(names) == dataset.input_columns.keys():
        return None
    try:
        rows = build_with_inputs([*names, *dataset.category_names])
        is_withheld = dataset.mask_withheld_rows(*fold, rows)
        for codes in (find_duplicates(rows).near_codes, label_replicates(rows.input_matrix)):
            is_withheld |= np.isin(codes, codes[np.isin(rows.row_numbers, withheld)])
        # The loss and the levels were resolved on `dataset`, and the added rows must suit them.
        is_usable = ~is_withheld & ((rows.measured * config.sign > 0) | (not config.sign))
        for name in dataset.levels:
            is_usable &= np.isin(rows.columns[name], dataset.columns[name])
        if is_usable.sum() < len(fold[0]) / 5:
            return None
        training = _encode_like(rows.select_rows(np.flatnonzero(is_usable)), dataset)
        settings = replace(config.settings, loss="relative" if config.sign else "absolute")
        fold_config = resolve_search_config(training, settings, config.steering)
    except InputError:  # These inputs have invalid cells, or do not suit the steering: no fit could have used them.
        return None
    medians = {v: float(np.median(values)) for v, values in training.values.items() if v not in dataset.values}
    return FoldInputs(training, fold_config, medians)


def _encode_like(training: Dataset, dataset: Dataset) -> Dataset:
    """Return `training` with the levels of `dataset`, and with the group labels joined that are joined there."""
    codes = None
    if training.groups is not None and dataset.groups is not None and dataset.group_codes is not None:
        joined = dict(zip(dataset.groups, dataset.group_codes.tolist(), strict=True))
        codes = encode_group_labels(np.array([joined.get(g, g) for g in training.groups], object), len(training))
    return replace(training, levels=dataset.levels, pooled_levels=dataset.pooled_levels, group_codes=codes)

"""Evaluates other equations at the points of a sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.messages import Message
from eqgen.data import Dataset, coerce_table
from eqgen.data.headers import format_header
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.curves import Response, Variations
from eqgen.evaluation.matching.columns import check_units, find_column, match_columns
from eqgen.evaluation.references import EquationLike, resolve_equation
from eqgen.inspection.sweep import Sweep
from eqgen.inspection.sweep_model import SweepModel
from eqgen.units.conversion import convert_unit_values


def compare_on_sweep(
    model: SweepModel, sweep: Sweep, sources: Sequence[EquationLike], data: Any, define: Sequence[str], notes: list[str]
) -> dict[str, Response]:
    """Return each of `sources` at the points of `sweep`, by name, and extend `notes`.

    An input that `model` lacks is held at a typical test of the table `data`.
    """
    if not sources:
        return {}
    if data is None:
        data, define = pd.DataFrame({format_header(v): sweep.columns[v.name] for v in model.inputs}), ()
    elif isinstance(data, Dataset):
        data = data.features
    namespace = ColumnNamespace(coerce_table(data), define)
    named_equations = [resolve_equation(source, [c.variable for c in namespace.columns]) for source in sources]
    for named in named_equations:
        check_units(namespace, named.equation, match_columns(namespace, named.equation, named.name), named.name)
        notes += named.notes
    values = {}
    for variable in model.inputs:
        if column := find_column(namespace, variable):
            swept, units = sweep.columns[variable.name], (variable.unit, column.variable.unit)
            is_text = variable.name in model.levels
            values[column.name] = swept if is_text else convert_unit_values(swept, *units, variable.name)
    variations, equations = Variations(namespace, define), [named.equation for named in named_equations]
    row = variations.find_typical_row(equations, np.arange(len(namespace.table)))
    if held := {c.name: c.values[row] for c in variations.list_columns(equations) if c.name not in values}:
        notes.append(Message("evaluation.held_for_comparison", values=[f"{name} = {x:g}" for name, x in held.items()]))
    rows = np.full(len(sweep.predicted), row)
    return {n.name: variations.predict(n.equation, rows, values, model.target.unit) for n in named_equations}

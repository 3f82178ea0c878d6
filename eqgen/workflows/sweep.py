"""`eqgen sweep`: a parametric study of an equation or an estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message, list_message_records
from eqgen.data import Dataset, DatasetOptions, infer_variables
from eqgen.data.headers import format_header
from eqgen.evaluation.curves import Response
from eqgen.evaluation.references import EquationLike
from eqgen.expressions.ast.definitions import collect_reference_values, make_unique_name
from eqgen.inspection.sweep import Sweep, SweepConfig, compute_sweep
from eqgen.inspection.sweep_model import SweepModel, is_fitted_regressor
from eqgen.surrogates import Definition
from eqgen.surrogates.custom import adapt_columns
from eqgen.workflows.equation_rows import is_equation, load_equation_rows
from eqgen.workflows.sweep_comparison import compare_on_sweep

_MAX_TABULATED_TERMS = 6
"""More terms than this are the neurons or rules of an unfolded model."""


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    """`dataset` has the real rows, if any, and `sources` the files that were read."""

    model: SweepModel
    dataset: Dataset | None
    config: SweepConfig
    sweep: Sweep
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    compared: Mapping[str, Response] = field(default_factory=dict)

    @property
    def is_kept(self) -> BoolArray:
        return self.sweep.in_domain | self.config.keep_far

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each point that is kept. With `keep_far`, the last column says which are in the domain."""
        model, sweep = self.model, self.sweep
        varying = [term.variable for term in model.terms if not collect_reference_values([term])]
        terms = varying if len(varying) <= _MAX_TABULATED_TERMS else []
        table = pd.DataFrame({format_header(v): sweep.columns[v.name] for v in (*model.inputs, *terms)})
        for name, ratio in sweep.region.ratios.items():
            if ratio.variable not in terms:
                table[make_unique_name(format_header(ratio.variable), table.columns)] = sweep.columns[name]
        table[make_unique_name(format_header(model.target), table.columns)] = sweep.predicted
        for name, response in self.compared.items():
            table[make_unique_name(f"{format_header(model.target)} by {name}", table.columns)] = response.predicted
        if sweep.varied is not None:
            table.insert(0, make_unique_name("varied", table.columns), sweep.varied)
        if self.config.keep_far:
            table[make_unique_name("near", table.columns)] = sweep.in_domain
        return table[self.is_kept].reset_index(drop=True)

    def to_dict(self) -> dict[str, Any]:
        return {
            "specimens": len(self.table),
            "ranges": {name: list(span) for name, span in self.sweep.region.spans.items()},
            "base": dict(self.sweep.region.base),
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }

    def __repr__(self) -> str:
        return f"<SweepResult: {self.model.target.name} at {self.is_kept.sum():,} points ({self.config.method})>"


def run_sweep(
    model: Any, data: Any, config: SweepConfig, define: Sequence[str] = (), compare: Sequence[EquationLike] = ()
) -> SweepResult:
    """Sweep `model` near the real rows in `data`. `eqgen.sweep` lists the types that each may have."""
    notes, dataset = (list(data.notes), data) if isinstance(data, Dataset) else ([], None)
    sources: list[Path] = []
    if is_fitted_regressor(model):
        dataset = None if data is None else _read_estimator_inputs(model, data)
        sweep_model = SweepModel.from_estimator(model, dataset)
    elif is_equation(model):
        table, options = dataset.features if dataset else data, DatasetOptions("", define=define)
        equation, dataset = load_equation_rows(model, table, options, notes, sources)
        sweep_model = SweepModel.from_equation(equation)
    else:
        definition = Definition.resolve(model, "model")
        if not dataset:
            raise InputError(
                f"{definition.name} must be trained before it is swept. Give the tests after it and name their target, "
                "or in Python pass table.tests(target)."
            )
        sweep_model = SweepModel.from_definition(definition, dataset, config.seed)
        if dataset.category_names:
            notes.append(Message("sweeps.unused_categories", names=dataset.category_names))
    if config.similar is None and not config.vary:
        config = replace(config, similar=False)
    sweep = compute_sweep(sweep_model, dataset, config)
    compared = compare_on_sweep(sweep_model, sweep, compare, data, define, notes)
    return SweepResult(sweep_model, dataset, config, sweep, (*notes, *sweep.notes), tuple(sources), compared)


def _read_estimator_inputs(estimator: Any, data: Any) -> Dataset:
    """Return `data`, a Dataset or an X, as a dataset of the inputs that `estimator` was fitted to."""
    frame = data.X if isinstance(data, Dataset) else pd.DataFrame(data)
    headers = list(getattr(estimator, "feature_names_in_", frame.columns))
    if not isinstance(data, Dataset) and set(headers) < set(frame):
        frame = frame[headers]
    if len(frame.columns) != getattr(estimator, "n_features_in_", len(frame.columns)):
        raise InputError(f"The model takes {estimator.n_features_in_} columns. Pass the tests with just those.")
    adapt_columns(estimator, frame)  # Rejects other columns than the model's.
    if isinstance(data, Dataset):
        return data
    inputs, target = infer_variables(frame)
    values = {variable: column.to_numpy() for variable, (_, column) in zip(inputs, frame.items(), strict=True)}
    ranges = getattr(estimator, "ranges_", None)
    return Dataset(ranges.target if ranges else target, np.full(len(frame), np.nan), values, inputs)

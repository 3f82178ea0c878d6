"""`eqgen trends`: a surrogate, its sweep, trend lines and a power law, all repeated without each fold."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.arrays import FloatArray
from eqgen.core.config import check_seed
from eqgen.core.errors import InputError
from eqgen.core.messages import Message, list_message_records
from eqgen.core.options import format_option
from eqgen.data import Dataset, DatasetOptions, Table, build_dataset
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.provenance import attach_dataset
from eqgen.expressions import Bound, Equation, evaluate, parse_expression, to_text
from eqgen.expressions.held_out import list_held_out_cautions
from eqgen.inspection.sweep import SweepConfig, compute_sweep
from eqgen.inspection.sweep_model import SweepModel
from eqgen.inspection.sweep_region import Ranges, SweepRegion
from eqgen.inspection.trend_lines import PowerLaws, fit_power_laws
from eqgen.model_selection import Scores, compute_scores
from eqgen.model_selection.partition import partition_dataset
from eqgen.parallel.context import RunContext
from eqgen.surrogates import Definition
from eqgen.surrogates.definitions import SurrogateLike
from eqgen.symbolic.settings import Steering
from eqgen.symbolic.steering.dimensionless import DimensionlessLayout, build_dimensionless_layout
from eqgen.workflows.fit.fold_inputs import list_steered_columns
from eqgen.workflows.sweep import SweepResult

DEFAULT_SURROGATE = "log-anfis"


@dataclass(frozen=True, eq=False)
class TrendsConfig:
    """See `eqgen.trends`."""

    options: DatasetOptions
    surrogate: SurrogateLike = DEFAULT_SURROGATE
    repeating: Sequence[str] = ()
    pi_groups: Sequence[str] = ()
    ranges: Ranges | None = None
    keep_far: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)


@dataclass(frozen=True, eq=False, repr=False)
class TrendResult:
    """`equation` comes from the successive trend lines, and `joint` from one fit of the same groups.

    `held_out` has the out-of-fold predictions of "surrogate", "successive" and "joint".
    """

    equation: Equation
    joint: Equation
    surrogate: str
    layout: DimensionlessLayout
    laws: PowerLaws
    one_at_a_time: SweepResult
    dataset: Dataset
    held_out: Mapping[str, FloatArray]
    notes: tuple[str, ...]
    sources: tuple[Path, ...]

    @property
    def equations(self) -> dict[str, Equation]:
        return {"successive": self.equation, "joint": self.joint}

    @property
    def fidelity(self) -> dict[str, Scores]:
        """Scores against the surrogate, not against real rows, at points that the equations were not fitted to."""
        points, labels = self.laws.validation_points, self.laws.validation_predicted
        return {name: compute_scores(labels, equation.evaluate(points)) for name, equation in self.equations.items()}

    @property
    def accuracy(self) -> dict[str, Scores]:
        """Scores against held-out real rows."""
        return {name: compute_scores(self.dataset.measured, predicted) for name, predicted in self.held_out.items()}

    def predictions(self) -> pd.DataFrame:
        dataset = self.dataset
        columns = [("row", dataset.row_numbers), *dataset.X.items(), (dataset.y.name, dataset.measured)]
        columns += [(f"{name} held out", predicted) for name, predicted in self.held_out.items()]
        columns += [(f"{name} fitted", equation.evaluate(dataset.columns)) for name, equation in self.equations.items()]
        return pd.concat([pd.Series(np.asarray(values), name=header) for header, values in columns], axis="columns")

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": {"read": self.dataset.source_row_count, "used": len(self.dataset)},
            "surrogate": self.surrogate,
            "scale": to_text(self.layout.scale),
            "lines": [
                {"group": to_text(line.group)} | {key: getattr(line, key) for key in ("coefficient", "exponent", "r2")}
                for line in self.laws.lines
            ],
            "equations": {name: equation.text for name, equation in self.equations.items()},
            "fidelity": {name: scores.to_dict() for name, scores in self.fidelity.items()},
            "held_out": {name: scores.to_dict() for name, scores in self.accuracy.items()},
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }

    def __repr__(self) -> str:
        return f"<TrendResult: {'; '.join(self.equation.text.splitlines())}>"


def run_trends(table: Table, config: TrendsConfig, context: RunContext) -> TrendResult:
    steering = Steering(repeating=tuple(map(str.strip, config.repeating)), pi_groups=tuple(config.pi_groups))
    required = list_steered_columns(steering, ColumnNamespace(table, config.options.define).columns)
    dataset = build_dataset(table, config.options, required, prefers_one_sign=True)
    definition = Definition.resolve(config.surrogate)
    layout = _build_layout(table, dataset, config)
    sweep_config = SweepConfig(ranges=config.ranges, keep_far=config.keep_far, seed=config.seed)
    partition = partition_dataset(dataset, config.seed)

    def fit_all_steps(training: Dataset, layout: DimensionlessLayout) -> tuple[SweepModel, PowerLaws]:
        model = SweepModel.from_definition(definition, training, config.seed)
        return model, fit_power_laws(model, training, layout, sweep_config, keep_order=bool(config.pi_groups))

    context.report_progress("train_and_sweep", 0, name=definition.name, row_count=len(dataset))
    model, laws = fit_all_steps(dataset, layout)
    held_out = {name: np.full(len(dataset), np.nan) for name in ("surrogate", "successive", "joint")}
    for number, (training, rows) in enumerate(partition.folds, start=1):
        context.report_progress("repeat", number / (len(partition.folds) + 1), [laws.successive], number=number)
        fold_dataset, fold_layout = dataset, layout
        names = dataset.select_fold_inputs(training, rows)
        if 0 < len(inputs := tuple(v for v in dataset.inputs if v.name in names)) < len(dataset.inputs):
            with suppress(InputError):  # The units need an input that the fold would drop.
                fold_layout = _build_layout(table, replace(dataset, inputs=inputs), config)
                fold_dataset = replace(dataset, inputs=inputs)
        fold_model, fold_laws = fit_all_steps(fold_dataset.select_rows(training), fold_layout)
        columns = dataset.select_rows(rows).columns
        held_out["surrogate"][rows] = fold_model.predict(columns)
        held_out["successive"][rows] = fold_laws.successive.evaluate(columns)
        held_out["joint"][rows] = fold_laws.joint.evaluate(columns)

    def attach_records(equation: Equation, predicted: FloatArray) -> Equation:
        equation = dataset.expand_defined_inputs(equation.with_validity(dataset.input_columns), np.arange(len(dataset)))
        equation = _narrow_validity(equation, laws.region)
        cautions = list_held_out_cautions(dataset.measured, predicted)
        record = partition.record_held_out(equation, predicted)
        return replace(attach_dataset(equation, dataset), held_out=record, cautions=cautions)

    equation = attach_records(laws.successive, held_out["successive"])
    joint = attach_records(laws.joint, held_out["joint"])
    plot_config = replace(sweep_config, keep_far=True)
    sweep = SweepResult(model, dataset, plot_config, compute_sweep(model, dataset, plot_config))
    notes, sources = (*dataset.notes, *layout.notes, *laws.notes), (table.source,) if table.source else ()
    return TrendResult(equation, joint, definition.name, layout, laws, sweep, dataset, held_out, notes, sources)


def _build_layout(table: Table, dataset: Dataset, config: TrendsConfig) -> DimensionlessLayout:
    """Return the scale, and the groups that are positive in every row: only those can have a fitted exponent."""
    groups = [parse_expression(text, dataset.inputs) for text in config.pi_groups]
    namespace = ColumnNamespace(table, config.options.define)
    repeating = [namespace.get_column(name.strip()).name for name in config.repeating]
    if dataset.sign <= 0:
        raise InputError(
            f"A power law needs a positive target, and {dataset.target.name} reaches {dataset.measured.min():g}. "
            f"Exclude those tests with {format_option('where')}, or use eqgen fit."
        )
    positive = [name for name, values in dataset.input_columns.items() if values.min() > 0]
    layout = build_dimensionless_layout(dataset.inputs, dataset.target, positive, repeating, groups)
    if not (evaluate(layout.scale, dataset.columns) > 0).all():
        raise InputError(
            f"The scale {to_text(layout.scale)} is not positive in every test. "
            f"Exclude those tests with {format_option('where')}."
        )
    notes = list(layout.notes)
    positive_groups = tuple(group for group in layout.groups if (evaluate(group, dataset.columns) > 0).all())
    if signed := [to_text(group) for group in layout.groups if group not in positive_groups]:
        notes.append(Message("sweeps.signed_groups", groups=signed))
    if dataset.category_names:
        notes.append(Message("sweeps.trend_categories", names=dataset.category_names))
    return DimensionlessLayout(layout.scale, positive_groups, tuple(notes))


def _narrow_validity(equation: Equation, region: SweepRegion) -> Equation:
    """Intersect the range of validity with the user's ranges. A fixed input is bounded to its value."""
    bounds = []
    for bound in equation.validity:
        if (name := to_text(bound.expression)) in region.specified:
            low, high = region.spans.get(name, (region.base[name],) * 2)
            if low > bound.high or high < bound.low:
                raise InputError(f"The range given for {name} misses the tests, which have {bound.text}. Move it.")
            bound = Bound(bound.expression, max(bound.low, low), min(bound.high, high))
        bounds.append(bound)
    return equation.with_bounds(bounds)

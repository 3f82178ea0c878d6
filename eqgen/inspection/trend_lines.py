"""A power law from a surrogate: sweep it, then fit and divide out a trend line for each dimensionless group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Call, Columns, Equation, Expr, Number, Symbol, call, collect_names, evaluate, to_text
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.ast.nodes import build_product
from eqgen.inspection.sweep import SweepConfig, sample_sobol_points
from eqgen.inspection.sweep_model import SweepModel, select_points
from eqgen.inspection.sweep_region import SweepDomain, SweepRegion
from eqgen.optimize.rounding import iter_rounded_coefficients
from eqgen.symbolic.augmentation import generate_synthetic_rows
from eqgen.symbolic.steering.dimensionless import DimensionlessLayout

_POINT_COUNT = 2048
"""Half are for fitting the trend lines, and half for scoring their fidelity."""
_MIN_POINT_COUNT = 256
_MIN_IN_DOMAIN_FRACTION = 0.5
_EXPONENT_DECIMALS = 2
_MIN_STD = 1e-6


@dataclass(frozen=True, eq=False)
class TrendLine:
    """`remainder` = `coefficient` * `group` ^ `exponent`, by least squares on ln `x` and ln `y`, as in Excel.

    The first remainder, y1, is the target over the scale, and y2 is y1 over the first line's power.
    """

    remainder: Expr
    group: Expr
    coefficient: float
    exponent: float
    r2: float
    x: FloatArray
    y: FloatArray


@dataclass(frozen=True, eq=False)
class PowerLaws:
    """`successive` comes from `lines`, and `joint` from one fit of all exponents. Neither saw `validation_points`."""

    lines: tuple[TrendLine, ...]
    successive: Equation
    joint: Equation
    region: SweepRegion
    validation_points: Columns
    validation_predicted: FloatArray
    notes: tuple[str, ...]


def fit_power_laws(
    model: SweepModel, dataset: Dataset, layout: DimensionlessLayout, config: SweepConfig, keep_order: bool
) -> PowerLaws:
    """Fit power laws in `dataset`'s inputs to `model`. The strongest trend is fitted first, unless `keep_order`."""
    domain = SweepDomain(model, dataset)
    region = SweepRegion.from_ranges(domain, config.ranges or {})
    points, notes = _sample_points(domain, region, config)
    points = evaluate_terms(model.terms, points)
    predicted = model.predict(points)
    factors = [predicted, *(evaluate(part, points) for part in (layout.scale, *layout.groups))]
    positive = np.flatnonzero(np.all([np.isfinite(values) & (values > 0) for values in factors], axis=0))
    if len(positive) < _MIN_POINT_COUNT // 2:
        raise InputError("The surrogate is positive for too few specimens. Try another, such as log-anfis.")
    if count := len(predicted) - len(positive):
        notes.append(Message("sweeps.not_positive", count=count))
    training, validation = np.array_split(positive, 2)
    columns, labels = select_points(points, training), predicted[training]
    log_ratio = np.log(labels / evaluate(layout.scale, columns))
    logs = {group: np.log(evaluate(group, columns)) for group in layout.groups}
    notes += [Message("sweeps.constant_group", group=to_text(group)) for group in logs if logs[group].std() < _MIN_STD]
    logs = {group: values for group, values in logs.items() if values.std() >= _MIN_STD}
    lines = _fit_successive_lines(model.target.name, layout.scale, logs, log_ratio, keep_order)

    def build_equation(exponents: Sequence[float]) -> Equation:
        powers = [_build_power(line.group, exponent) for line, exponent in zip(lines, exponents, strict=True)]
        product = build_product([*powers, layout.scale])
        coefficient = float(np.exp(np.mean(np.log(labels / evaluate(product, columns)))))
        rounded = next(item.value for item in iter_rounded_coefficients(coefficient, is_overall=True) if item.rank > 1)
        inputs = tuple(variable for variable in dataset.inputs if variable.name in collect_names(product))
        return Equation(model.target, build_product([Number(rounded), *powers, layout.scale]), inputs)

    design = np.column_stack([np.ones(len(log_ratio)), *(np.log(line.x) for line in lines)])
    joint = build_equation(np.linalg.lstsq(design, log_ratio, rcond=_MIN_STD)[0][1:].tolist())
    successive, validation_points = build_equation([line.exponent for line in lines]), select_points(points, validation)
    return PowerLaws(lines, successive, joint, region, validation_points, predicted[validation], tuple(notes))


def _sample_points(domain: SweepDomain, region: SweepRegion, config: SweepConfig) -> tuple[Columns, list[Message]]:
    """Prefer a Sobol sample, which keeps the groups as independent as the data allow, as successive fits require.

    If the data fill little of their ranges, most of its points in the domain are at its edge: then perturb real rows.
    """
    points = sample_sobol_points(region, domain, _POINT_COUNT, config.seed, config.keep_far)
    in_domain = domain.contains(points)
    count, total, reasons = int((~in_domain).sum()), len(in_domain), domain.exclusion_reasons
    if config.keep_far:
        return points, [Message("sweeps.trend_far_kept", count=count, total=total, reasons=reasons)]
    if total - count >= _MIN_POINT_COUNT and (config.ranges or in_domain.mean() >= _MIN_IN_DOMAIN_FRACTION):
        notes = [Message("sweeps.trend_far_dropped", count=count, total=total, reasons=reasons)] if count else []
        return select_points(points, in_domain), notes
    if config.ranges or domain.numeric_dataset is None:
        raise InputError(
            f"Only {total - count:,} of {total:,} specimens in these ranges are near a real test, too few for trend "
            f"lines. Move the ranges to where the tests are, omit them, or pass {format_option('keep_far', True)}."
        )
    synthetic = generate_synthetic_rows(domain.numeric_dataset, _POINT_COUNT, np.random.default_rng(config.seed))
    base = {name: np.full(len(synthetic), value) for name, value in region.base.items()}
    return base | synthetic.columns, [Message("sweeps.perturbed_tests")]


def _fit_successive_lines(
    target_name: str, scale: Expr, logs: dict[Expr, FloatArray], remainder: FloatArray, keep_order: bool
) -> tuple[TrendLine, ...]:
    """`logs` and `remainder` are logarithms. Each exponent is rounded before its power is divided out."""
    lines: list[TrendLine] = []
    pending = dict(logs)
    while pending:
        group = next(iter(pending)) if keep_order else max(pending, key=lambda key: _fit_line(logs[key], remainder)[2])
        x = pending.pop(group)
        if _fit_line(x, remainder)[1] < 0 and (reciprocal := _invert_ratio(group)):
            group, x = reciprocal, -x
        intercept, exponent, r2 = _fit_line(x, remainder)
        numerator = Symbol(f"y{len(lines)}" if lines else target_name)
        denominator = _build_power(lines[-1].group, lines[-1].exponent) if lines else scale
        quotient = numerator if denominator == Number(1) else call("/", numerator, denominator)
        lines.append(TrendLine(quotient, group, float(np.exp(intercept)), exponent, r2, np.exp(x), np.exp(remainder)))
        remainder = remainder - round(exponent, _EXPONENT_DECIMALS) * x
    return tuple(lines)


def _fit_line(x: FloatArray, y: FloatArray) -> tuple[float, float, float]:
    """Return the intercept, the slope and R²."""
    slope = float(np.mean((x - x.mean()) * y) / x.var())
    return float(y.mean() - slope * x.mean()), slope, float(slope**2 * x.var() / max(y.var(), _MIN_STD**2))


def _invert_ratio(group: Expr) -> Expr | None:
    if isinstance(group, Call) and group.operator == "/":
        numerator, denominator = group.operands
        return denominator if numerator == Number(1) else call("/", denominator, numerator)
    return None


def _build_power(group: Expr, exponent: float) -> Expr:
    """Round `exponent`, and make it positive if `group` is a ratio."""
    exponent = round(exponent, _EXPONENT_DECIMALS)
    if exponent < 0 and (reciprocal := _invert_ratio(group)):
        group, exponent = reciprocal, -exponent
    return Number(1) if not exponent else group if exponent == 1 else call("^", group, Number(exponent))

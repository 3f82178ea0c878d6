"""The `predict` command: evaluates or solves an equation, with prediction intervals and range flags."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_count, format_list
from eqgen.core.messages import Message, list_message_records
from eqgen.core.options import format_option
from eqgen.data.readers.case_source import CaseSource
from eqgen.data.readers.case_table import CaseTable
from eqgen.evaluation.cases import RowErrors, find_unknown_levels, read_case_columns, read_case_namespace
from eqgen.evaluation.conditions import describe_unchecked_conditions, list_unchecked_conditions
from eqgen.evaluation.intervals import DEFAULT_LEVEL, PredictionInterval, estimate_prediction_interval
from eqgen.evaluation.matching.columns import restrict_to_inputs
from eqgen.evaluation.prediction_table import NamedColumn, build_result_frame
from eqgen.evaluation.references import EquationLike, resolve_equation
from eqgen.evaluation.root_finding import solve_for_input
from eqgen.expressions import Columns, Equation, Variable, to_identifier
from eqgen.expressions.ast.evaluation import evaluate_terms

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROW_COUNT = 32_768
"""Rows are evaluated in blocks of this size, so that the intermediate arrays stay in the processor's cache."""


@dataclass(frozen=True)
class PredictConfig:
    """The arguments of `eqgen.predict`, apart from the cases."""

    equation: EquationLike
    values: Mapping[str, Any] = field(default_factory=dict)
    solve: str | None = None
    level: float = DEFAULT_LEVEL
    define: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            option = format_option("level")
            raise InputError(f"{option} is the interval's coverage, between 0 and 1, such as 0.9, not {self.level:g}.")


@dataclass(frozen=True, eq=False)
class Solution:
    """Each case's lowest and highest value of `variable` that gives the target's value. They differ if not unique."""

    variable: Variable
    lowest: FloatArray
    highest: FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class PredictionResult:
    """Arrays with a value for each case, in the equation's units. `low` and `high` are NaN without an `interval`.

    `columns` holds the inputs and any lowest solution; the `typed_variables` among them are from `config.values`.
    `outside` marks the cases that violate a bound or a condition, or are out of domain. `row_errors` are skipped.
    """

    equation: Equation
    columns: Columns
    values: FloatArray
    low: FloatArray
    high: FloatArray
    outside: BoolArray
    interval: PredictionInterval | None
    solution: Solution | None
    cases: CaseTable | None
    row_errors: RowErrors
    typed_variables: tuple[Variable, ...]
    notes: tuple[str, ...]
    sources: tuple[Path, ...]

    def __repr__(self) -> str:
        cases = format_count(len(self.values), "case")
        return f"<PredictionResult of {self.equation.target.name}: {cases}, {self.outside.sum():,} outside the range>"

    def list_flags(self) -> list[str]:
        """Return each case's warnings joined by "; ", or "" if it has none."""
        equation, solution, flags = self.equation, self.solution, np.full(len(self.values), "", dtype=object)
        if len(rows := np.flatnonzero(self.outside)):
            columns = evaluate_terms(equation.terms, {name: values[rows] for name, values in self.columns.items()})
            bounds = [(bound.text, bound.find_violations(columns)) for bound in equation.validity]
            for limit, violations in (*bounds, *((c.text, mask) for c, mask in equation.find_violations(columns))):
                flags[rows[violations]] += f"; {Message('predict.outside', limit=limit)}"
        flags[self.outside & (flags == "")] = Message("predict.out_of_domain")
        if solution:
            flags[solution.highest > solution.lowest] += f"; {Message('predict.several_solutions')}"
        flags[~np.isfinite(self.values)] = Message("predict.no_solution") if solution else Message("predict.undefined")
        for name in (v.name for v in equation.required_inputs if not solution or v != solution.variable):
            flags[_is_missing(self.columns[name])] = Message("predict.missing_value", name=name)
        flags[[index for index, _ in self.row_errors]] = ""
        for index, error in self.row_errors:
            flags[index] += f"; {error}"
        unchecked = list_unchecked_conditions(equation, self.columns)
        for warning in (*(Message("predict.unchecked", condition=c.text) for c in unchecked), *equation.cautions):
            flags += f"; {warning}"  # The CSV file does not include the notes.
        return [flag.removeprefix("; ") for flag in flags.tolist()]

    def list_result_columns(self) -> list[NamedColumn]:
        """Return the columns that follow those of `cases`: typed values, solutions, predictions and flags."""
        target, columns = self.equation.target, [(v, "", self.columns[v.name]) for v in self.typed_variables]
        if solution := self.solution:
            columns.append((solution.variable, " solved", solution.lowest))
            if (solution.highest > solution.lowest).any():
                columns.append((solution.variable, " highest solution", solution.highest))
        columns.append((target, " predicted", self.values))
        if self.interval:
            level = f"{100 * self.interval.level:g}%"
            columns += [(target, f" {level} low", self.low), (target, f" {level} high", self.high)]
        named = [(v.name + suffix + (f" [{v.unit}]" if v.unit else ""), values) for v, suffix, values in columns]
        return [*named, ("outside range", self.outside), ("flag", self.list_flags())]

    def frame(self) -> pd.DataFrame:
        """Return the columns of the cases, and then the results."""
        return build_result_frame(self.cases, self.list_result_columns(), self.equation.target.name)

    def to_dict(self) -> dict[str, Any]:
        import pandas as pd

        results: dict[str, Any] = {"row": self.cases.table.row_numbers} if self.cases else {}
        results |= {"value": self.values, "low": self.low, "high": self.high, "outside": self.outside}
        if self.solution:
            results |= {"solution": self.solution.lowest, "highest_solution": self.solution.highest}
        return {
            "target": {"name": self.equation.target.name, "unit": self.equation.target.unit},
            "solved_for": self.solution and {"name": self.solution.variable.name, "unit": self.solution.variable.unit},
            "interval": self.interval and asdict(self.interval),
            "predictions": pd.DataFrame(results | {"flag": self.list_flags()}).to_dict("records"),
            "cautions": list(self.equation.cautions),
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }


def run_predict(source: CaseSource | None, config: PredictConfig) -> PredictionResult:
    """Evaluate or solve `config.equation` for the rows of `source`, for `config.values`, or for both together."""
    if source is not None:
        namespace, named = read_case_namespace(source, config.equation, config.define, config.solve is not None)
    elif config.define:
        raise InputError(f"{format_option('define')} adds a column to a file of cases. Give the file, or the value.")
    else:
        namespace, named = None, resolve_equation(config.equation)
    notes = [*(namespace.table.notes if namespace else ()), *named.notes]
    unknown = None if config.solve is None else _resolve_unknown(named.equation, config.solve)
    columns = read_case_columns(named.equation, named.name, namespace, config.values, unknown, notes)
    equation = restrict_to_inputs(named.equation, [*columns, *filter(None, [unknown])], named.name, notes)

    typed_values = {to_identifier(label): value for label, value in config.values.items()}
    row_errors = list(namespace.row_errors) if namespace else []
    is_valid = np.ones(len(namespace.table) if namespace else max(map(len, columns.values()), default=1), dtype=bool)
    for name, levels in equation.categories.items():
        is_valid &= ~_is_missing(columns[name])
        if not isinstance(typed_values.get(name), str | int | float):  # For one level in all cases, evaluation raises.
            row_errors += find_unknown_levels(name, columns[name], levels)
    is_valid[[index for index, _ in row_errors]] = False

    variables = {v.name: v for v in (*equation.inputs, *equation.condition_inputs, equation.target)}
    solution = None
    if unknown:
        roots = np.full((2, len(is_valid)), np.nan)
        roots[:, is_valid] = solve_for_input(equation, unknown, {k: v[is_valid] for k, v in columns.items()})
        solution, columns[unknown] = Solution(variables[unknown], *roots), roots[0]
    notes += describe_unchecked_conditions(equation, named.name, columns)
    if not equation.validity and not equation.conditions:
        notes.append(Message("predict.no_range"))
    interval = _estimate_interval(equation, config.level, notes)
    return PredictionResult(
        equation,
        columns,
        *_evaluate_cases(equation, columns, is_valid, interval),
        interval,
        solution,
        namespace.cases if namespace else None,
        row_errors,
        typed_variables=tuple(variable for name, variable in variables.items() if name in typed_values),
        notes=tuple(dict.fromkeys(notes)),
        sources=tuple(filter(None, [namespace.table.source if namespace else None, named.path])),
    )


def _resolve_unknown(equation: Equation, name: str) -> str:
    numeric_inputs = [v.name for v in equation.required_inputs if v.name not in equation.categories]
    if to_identifier(name) not in numeric_inputs:
        choices = format_list(numeric_inputs, conjunction="or")
        raise InputError(f"The equation cannot be solved for {name}. Choose {choices}.")
    return to_identifier(name)


def _estimate_interval(equation: Equation, level: float, notes: list[str]) -> PredictionInterval | None:
    if equation.is_calibrated:  # Its value is a fractile, so tests do not scatter around it.
        return None
    if equation.held_out is None:
        notes.append(Message("predict.no_held_out_errors"))
    elif (interval := estimate_prediction_interval(equation.held_out, level)).is_bounded:
        return interval
    elif interval.broken:
        notes.append(Message("predict.too_many_failures", count=interval.n, failed_count=interval.broken))
    else:
        notes.append(Message("predict.too_few_errors", count=interval.n))
    return None


def _evaluate_cases(
    equation: Equation, columns: Columns, is_valid: BoolArray, interval: PredictionInterval | None
) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
    """Return the predictions, their lower and upper limits, and the mask of the rows outside the range."""
    (values, low, high), outside = np.full((3, len(is_valid)), np.nan), np.zeros(len(is_valid), dtype=bool)
    for start in range(0, len(is_valid), _BLOCK_ROW_COUNT):
        block = slice(start, start + _BLOCK_ROW_COUNT)
        rows = block if is_valid[block].all() else start + np.flatnonzero(is_valid[block])
        inputs = {name: column[rows] for name, column in columns.items()}
        values[rows], outside[rows] = equation.evaluate(inputs), equation.outside(inputs)
        if equation.training_set and (is_inside := ~outside[rows]).any():
            inside = np.flatnonzero(~outside[block] & is_valid[block]) + start
            outside[inside] = equation.find_out_of_domain({name: column[is_inside] for name, column in inputs.items()})
        if interval:
            low[block], high[block] = interval.compute_bounds(values[block])
    return values, low, high, outside


def _is_missing(values: Any) -> BoolArray:
    return np.isnan(values) if values.dtype.kind == "f" else values == ""

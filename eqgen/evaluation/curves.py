"""Evaluates equations at variations of a table's tests, so that several can be drawn on the same axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data import Column
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.columns import convert_inputs, find_column, restrict_to_inputs
from eqgen.evaluation.models import Evaluation
from eqgen.expressions import Columns, Equation, Variable
from eqgen.model_selection import has_constant_sign
from eqgen.units.conversion import convert_unit_values

_POINT_COUNT = 61


@dataclass(frozen=True, eq=False)
class Response:
    """An equation's result at some points, and whether each is inside its range."""

    predicted: FloatArray
    is_inside: BoolArray


@dataclass(frozen=True, eq=False)
class Variations:
    """Rows of `namespace`, whose defined columns are `definitions`, with other values in some columns."""

    namespace: ColumnNamespace
    definitions: Sequence[str]

    def predict(self, equation: Equation, rows: IntArray, values: Columns, unit: str) -> Response:
        """Return `equation` in `unit` for the table's `rows`, with `values` in place of the columns that they name."""

        def replace_values(column: Column) -> Column:
            if (new_values := values.get(column.name)) is None:
                return column
            if column.is_numeric and np.asarray(new_values).dtype.kind in "fiu":
                return replace(column, values=new_values, texts=np.full(len(rows), "", dtype=object))
            return replace(column, values=np.full(len(rows), np.nan), texts=np.asarray(new_values, dtype=object))

        table = self.namespace.table
        selected = (replace(c, values=c.values[rows], texts=c.texts[rows]) for c in table.columns)
        varied = replace(table, columns=tuple(map(replace_values, selected)), row_numbers=table.row_numbers[rows])
        namespace = ColumnNamespace(varied, self.definitions)
        matches = {v.name: replace_values(c) for v in equation.inputs if (c := find_column(namespace, v))}
        equation = restrict_to_inputs(equation, matches, "", notes=[])
        columns = convert_inputs(equation, matches, notes=[])
        predicted = convert_unit_values(equation.evaluate(columns), equation.target.unit, unit, equation.target.name)
        return Response(np.broadcast_to(predicted, rows.shape), np.broadcast_to(~equation.outside(columns), rows.shape))

    def list_columns(self, equations: Sequence[Equation]) -> list[Column]:
        """Return the table's numeric columns on which the results of `equations` depend, by first use."""
        inputs = (v for e in equations for v in e.required_inputs if v.name not in e.categories)
        matches = filter(None, (find_column(self.namespace, variable) for variable in inputs))
        sources = (source for column in matches for source in self.namespace.list_source_columns([column]))
        return [column for column in dict.fromkeys(sources) if column.is_numeric]

    def find_typical_row(self, equations: Sequence[Equation], rows: IntArray) -> int:
        """Return the one of `rows` that is nearest to the median in every input of `equations`, by rank."""
        distances = np.zeros(len(rows))
        for values in (column.values[rows] for column in self.list_columns(equations)):
            ordered = np.sort(values)
            ranks = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
            distances += np.where(np.isfinite(values), (ranks / len(rows) - 0.5) ** 2, np.inf)
        return int(rows[distances.argmin()])


@dataclass(frozen=True, eq=False)
class Slice:
    """Each equation's `responses` along `grid`, an input's range, and the tests `adjusted` to the typical one."""

    variable: Variable
    grid: FloatArray
    responses: Mapping[str, Response]
    tested: FloatArray
    adjusted: FloatArray


def predict_at_points(evaluation: Evaluation, points: Columns, count: int) -> dict[str, Response]:
    """Return each equation of `evaluation` at `count` `points`, by name. Other columns are those of a typical test."""
    equations = {model.name: model.equation for model in evaluation.models if model.equation}
    variations, unit = (
        Variations(evaluation.namespace, evaluation.dataset.options.define),
        evaluation.dataset.target.unit,
    )
    rows = np.full(count, variations.find_typical_row(list(equations.values()), np.flatnonzero(evaluation.rows)))
    return {name: variations.predict(equation, rows, points, unit) for name, equation in equations.items()}


def compute_slices(evaluation: Evaluation, equations: Mapping[str, Equation]) -> tuple[dict[str, float], list[Slice]]:
    """Return the typical test's inputs, and a slice through it along each input that varies.

    Each test is adjusted for its other inputs by the first of `equations`, so that it keeps its error against that one.
    """
    dataset, members = evaluation.dataset, list(equations.values())
    variations, unit = Variations(evaluation.namespace, dataset.options.define), dataset.target.unit
    rows, slices = np.flatnonzero(evaluation.rows), []
    columns, typical_row = variations.list_columns(members), variations.find_typical_row(members, rows)

    def predict_first(indices: IntArray, values: Columns) -> FloatArray:
        return variations.predict(members[0], indices, values, unit).predicted

    typical_rows, at_tests = np.full(len(rows), typical_row), predict_first(rows, {})
    for column in (column for column in columns if not column.is_constant(evaluation.rows)):
        tested = column.values[rows]
        low, high = np.nanmin(tested), np.nanmax(tested)
        grid = (np.geomspace if low > 0 else np.linspace)(low, high, _POINT_COUNT)
        grid_rows = np.full(_POINT_COUNT, typical_row)
        responses = {k: variations.predict(e, grid_rows, {column.name: grid}, unit) for k, e in equations.items()}
        on_slice = predict_first(typical_rows, {column.name: tested})
        if has_constant_sign(dataset.measured[dataset.measured != 0]):
            # Where the equation is zero, as at the end of a fire curve, the other inputs' effect is taken mid-range.
            central = predict_first(rows, {column.name: column.values[typical_rows]})
            with np.errstate(all="ignore"):
                factors = np.where(at_tests != 0, on_slice / at_tests, predict_first(typical_rows, {}) / central)
            adjusted = dataset.measured * factors
        else:
            adjusted = dataset.measured + on_slice - at_tests
        slices.append(Slice(column.variable, grid, responses, tested, adjusted))
    return {column.name: float(column.values[typical_row]) for column in columns}, slices

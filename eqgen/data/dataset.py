"""The one container for rows of a target and its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data.cells import Cells
from eqgen.data.gaps import InputCandidates, select_inputs
from eqgen.data.headers import format_header
from eqgen.data.options import DatasetOptions
from eqgen.expressions import Bound, Call, Equation, Expr, Lookup, NamedTerm, Symbol, Variable, collect_names
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.validity.bounds import collect_ratios, compute_observed_bounds
from eqgen.expressions.validity.conditions import Condition

if TYPE_CHECKING:
    import pandas as pd


class LabelledRows(NamedTuple):
    """`values` holds the inputs and then the target of each row, and `groups` its group label."""

    values: FloatArray
    groups: Cells


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows of a target and its inputs. Only source columns are stored: `terms` are recomputed from them."""

    target: Variable
    measured: FloatArray
    values: Mapping[Variable, Any]
    """The source columns, as float or str arrays: stored inputs, then `source_variables`, then categories."""
    inputs: tuple[Variable, ...]
    """The numeric source columns and terms that a model may use."""
    terms: tuple[NamedTerm, ...] = ()
    """The columns that are defined by a formula, in dependency order."""
    source_variables: tuple[Variable, ...] = ()
    """The source columns that `terms` use."""
    category_names: tuple[str, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The levels of each category for which the search may fit constants."""
    pooled_levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The other levels of those categories. They share the constant of the first of `levels`."""
    group_codes: IntArray | None = None
    """Integer labels of the groups that cross-validation must not split."""
    weights: FloatArray | None = None
    """Each row's positive weight in a fit, on any scale."""

    # Provenance, for rows that were selected from a table.
    groups: Cells | None = None
    group_column: str | None = None
    row_numbers: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    source_row_count: int = 0
    options: DatasetOptions = DatasetOptions("")  # noqa: RUF009 (it is immutable)
    notes: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    """What every row satisfies: `options.where`, and the value of each constant column."""
    excluded_rows: LabelledRows | None = None
    """The complete rows that the ledger or `options.where` excluded, if there are `groups`."""
    input_candidates: InputCandidates | None = None
    """What `inputs` were chosen from, if the choice depended on gaps."""

    @classmethod
    def from_matrix(cls, inputs: tuple[Variable, ...], target: Variable, X: FloatArray, y: FloatArray) -> Self:
        return cls(target, y, dict(zip(inputs, X.T.copy(), strict=True)), inputs)

    def __len__(self) -> int:
        return len(self.measured)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} rows of {self.target.name} against {', '.join(self.input_columns)}>"

    @property
    def source_columns(self) -> dict[str, Any]:
        return {variable.name: column for variable, column in self.values.items()}

    @cached_property
    def columns(self) -> dict[str, Any]:
        """The source columns and the terms, by name."""
        return dict(evaluate_terms(self.terms, self.source_columns))

    @property
    def input_columns(self) -> dict[str, FloatArray]:
        return {variable.name: self.columns[variable.name] for variable in self.inputs}

    @property
    def categories(self) -> dict[str, Any]:
        return {name: self.columns[name] for name in self.category_names}

    @cached_property
    def input_matrix(self) -> FloatArray:
        """The inputs, with shape (row, input)."""
        return np.column_stack([*self.input_columns.values()])

    @cached_property
    def indicators(self) -> list[FloatArray]:
        """The one-hot encoding of `levels`."""
        return [
            np.isin(self.columns[name], [level, *(() if index else self.pooled_levels.get(name, ()))]).astype(float)
            for name, levels in self.levels.items()
            for index, level in enumerate(levels)
        ]

    @property
    def feature_matrix(self) -> FloatArray:
        return np.column_stack([self.input_matrix, *self.indicators])

    @property
    def sample_weight(self) -> FloatArray | None:
        """`weights` scaled to a mean of 1, so that their scale changes no penalty."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def sign(self) -> int:
        """The sign that all of `measured` has, or 0."""
        return 1 if (self.measured > 0).all() else -1 if (self.measured < 0).all() else 0

    @cached_property
    def X(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({format_header(variable): self.columns[variable.name] for variable in self.inputs})

    @cached_property
    def y(self) -> pd.Series:
        import pandas as pd

        return pd.Series(self.measured, name=format_header(self.target))

    @property
    def features(self) -> pd.DataFrame:
        """`X`, followed by the categories."""
        features = self.X.copy(deep=False)
        for name, labels in self.categories.items():  # Not `assign`, which refuses a category named "self".
            features[name] = labels
        return features

    def with_rows(self, values: Mapping[Variable, Any], measured: FloatArray) -> Self:
        """Return a dataset of the same variables with new rows, which have no groups, weights or row numbers."""
        unlabelled = replace(self, group_codes=None, groups=None, weights=None, row_numbers=self.row_numbers[:0])
        return replace(unlabelled, values=values, measured=measured)

    def select_rows(self, indices: IntArray) -> Self:
        return replace(
            self,
            values={variable: column[indices] for variable, column in self.values.items()},
            measured=self.measured[indices],
            group_codes=None if self.group_codes is None else self.group_codes[indices],
            groups=None if self.groups is None else self.groups[indices],
            weights=None if self.weights is None else self.weights[indices],
            row_numbers=self.row_numbers[indices] if len(self.row_numbers) else self.row_numbers,
        )

    def mask_withheld_rows(self, training: IntArray, held_out: IntArray, rows: Dataset | InputCandidates) -> BoolArray:
        """Return the mask of `rows`, from the same table, that the fold (`training`, `held_out`) withholds."""
        labels = set() if self.groups is None else set(self.groups[held_out]) - set(self.groups[training])
        is_in_group = False if rows.groups is None else np.array([label in labels for label in rows.groups])
        return np.isin(rows.row_numbers, np.delete(self.row_numbers, training)) | is_in_group

    def select_fold_inputs(self, training: IntArray, held_out: IntArray) -> tuple[str, ...]:
        """Return the names of the inputs that are worth their gaps without the rows that this fold withholds."""
        if (candidates := self.input_candidates) is None:
            return tuple(self.input_columns)
        return select_inputs(candidates.select_rows(~self.mask_withheld_rows(training, held_out, candidates)))

    def subsample_rows(self, max_count: int, rng: np.random.Generator) -> Self:
        if len(self) <= max_count:
            return self
        return self.select_rows(np.sort(rng.choice(len(self), max_count, replace=False)))

    def concatenate(self, other: Dataset) -> Self:
        values = {key: np.concatenate([column, other.values[key]]) for key, column in self.values.items()}
        return self.with_rows(values, np.concatenate([self.measured, other.measured]))

    def build_equation(self, expression: Expr) -> Equation:
        """Return target = `expression`, bounded by the observed range of each input, term and ratio that it uses."""
        expression = self.add_pooled_levels(expression) if self.pooled_levels else expression
        terms = tuple(select_required_terms(self.terms, expression))
        used = collect_names(*(term.expression for term in terms), expression)
        inputs = tuple(variable for variable in self.values if variable.name in used)
        equation = Equation(self.target, expression, inputs, terms)
        names = [variable.name for variable in inputs if self.values[variable].dtype.kind == "f"]
        names += [term.variable.name for term in terms if term.variable in self.inputs]
        expressions = [term.expression for term in equation.definitions] if terms else [equation.expression]
        bounded = [*map(Symbol, names), *collect_ratios(expressions, names)]
        for part in bounded:
            if part not in self._bounds_cache:
                self._bounds_cache[part] = compute_observed_bounds([part], self.columns)
        return equation.with_bounds(bound for part in bounded for bound in self._bounds_cache[part])

    def add_pooled_levels(self, node: Expr) -> Expr:
        """Return `node` with `pooled_levels` added to each table of constants for exactly `levels`."""
        match node:
            case Lookup(name, constants) if dict(constants).keys() == set(self.levels.get(name, ())):
                constant = dict(constants)[self.levels[name][0]]
                return Lookup(name, (*constants, *((level, constant) for level in self.pooled_levels.get(name, ()))))
            case Call(operator) if operator not in ("is", "is not"):
                return node.map_operands(self.add_pooled_levels)
        return node

    def expand_defined_inputs(self, equation: Equation, rows: IntArray) -> Equation:
        """Return `equation` with each defined input as a term. `rows` bound the source columns that this adds."""
        used = [variable.name for variable in equation.inputs]
        terms = select_required_terms(self.terms, *map(Symbol, used))
        names = {*used, *collect_names(*(term.expression for term in terms))} - {term.variable.name for term in terms}
        added = [variable for variable in self.source_variables if variable.name in names.difference(used)]
        numeric = {v.name: self.values[v][rows] for v in added if self.values[v].dtype.kind == "f"}
        return replace(
            equation,
            inputs=tuple(variable for variable in (*equation.inputs, *added) if variable.name in names),
            terms=(*terms, *equation.terms),
            validity=(*equation.validity, *compute_observed_bounds(map(Symbol, numeric), numeric)),
        )

    @cached_property
    def _bounds_cache(self) -> dict[Expr, tuple[Bound, ...]]:
        return {}

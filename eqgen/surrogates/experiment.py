"""The splits of a dataset, the columns that a surrogate is fitted to, and its equation in the source columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data import Dataset
from eqgen.data.headers import format_header
from eqgen.expressions import Equation, NamedTerm, Symbol, Variable, call, collect_names
from eqgen.expressions.ast.definitions import make_unique_name, select_required_terms
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.model_selection import Scores, Split, SplitPlan, compute_scores
from eqgen.model_selection.partition import Partition
from eqgen.model_selection.splitters import FoldSet
from eqgen.surrogates.encoding import EncodedFeatures
from eqgen.surrogates.log_transform import LogTransform

NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Experiment:
    """A dataset and its splits: the one that `plan` draws, or the folds of `fold_set` if `plan` is None.

    `input_mask` selects columns of `dataset.features`. None selects all.
    """

    dataset: Dataset
    partition: Partition
    plan: SplitPlan | None
    splits: tuple[Split, ...]
    fold_set: FoldSet
    input_mask: list[bool] | None = None

    @classmethod
    def from_partition(
        cls, partition: Partition, plan: SplitPlan | None = None, fold_set: FoldSet | None = None
    ) -> Self:
        """`fold_set` defaults to the folds of `partition`."""
        fold_set = fold_set or FoldSet(partition.folds)
        splits = [partition.draw_split(plan)] if plan else [Split(rows, NO_ROWS, test) for rows, test in fold_set.folds]
        return cls(partition.duplicates.dataset, partition, plan, tuple(splits), fold_set)

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.dataset.features.loc[:, self.input_mask or slice(None)]

    @cached_property
    def encoded(self) -> EncodedFeatures:
        return EncodedFeatures.from_data(self.features, self.dataset.y)

    @cached_property
    def split_indices(self) -> IntArray:
        """Entry (k, row) is the index of the split that holds out the row for the k-th time, or -1."""
        counts = np.bincount(np.concatenate([split.test for split in self.splits]), minlength=len(self.dataset))
        indices, counts = np.full((counts.max(), len(counts)), -1), np.zeros_like(counts)
        for index, split in enumerate(self.splits):
            indices[counts[split.test], split.test] = index
            counts[split.test] += 1
        return indices

    def score_held_out(self, repeated: FloatArray, where: BoolArray | None = None) -> Scores:
        """Pool the predictions `repeated`, shaped like `split_indices`, of the rows `where`. `n` counts each row once.

        Averaging a row's predictions first would score an ensemble of the repeats, which beats any one model.
        """
        mask = (self.split_indices >= 0) & (True if where is None else where)
        scores = compute_scores(np.broadcast_to(self.dataset.measured, mask.shape)[mask], repeated[mask])
        return replace(scores, n=int(mask.any(axis=0).sum()))

    @property
    def input_names(self) -> list[str]:
        return [entry.variable.name for entry in self.encoded.inputs]

    @property
    def final_split(self) -> Split:
        """The split of the model that is returned. After cross-validation it trains on all rows."""
        return self.splits[0] if self.plan else Split(np.arange(len(self.dataset)), NO_ROWS, NO_ROWS)

    def select_inputs(self, names: Collection[str]) -> Self:
        """Return the same splits with only the inputs in `names`. This experiment must have all the inputs."""
        return replace(self, input_mask=[name in names for name in self.input_names])

    @cached_property
    def _dropped_inputs(self) -> list[set[str]]:
        """For each fold, the inputs whose gaps are worthwhile only if its held-out rows take part in the choice."""
        if self.plan or self.input_mask or self.dataset.input_candidates is None:
            return [set() for _ in self.splits]
        names = set(self.dataset.input_columns)
        chosen = (names.intersection(self.dataset.select_fold_inputs(s.training, s.test)) for s in self.splits)
        return [names - (selected or names) for selected in chosen]

    def select_split_inputs(self, index: int) -> Self:
        """Return this experiment without the inputs that split `index` would not have kept."""
        dropped = self._dropped_inputs[index]
        return self.select_inputs(set(self.input_names) - dropped) if dropped else self

    def build_model_frame(self, logarithms: bool) -> ModelFrame:
        """With `logarithms`, replace each column that is positive in every row by its natural logarithm."""
        variables = (*self.encoded.variables, self.dataset.target)
        used_names = {variable.name for variable in (*variables, *self.dataset.source_variables)}
        columns, log_terms = {}, {}
        for variable, values in zip(variables, [*self.encoded.values.T, self.dataset.measured], strict=True):
            header, transform = format_header(variable), LogTransform(float(logarithms and values.min() > 0))
            if transform.sign:
                header = make_unique_name(f"ln_{variable.name}", used_names)
                used_names.add(header)
                log_terms[variable] = NamedTerm(Variable(header, header=header), call("ln", Symbol(variable.name)))
            columns[header] = transform.transform(values)
        frame = pd.DataFrame(columns)
        target_transform = LogTransform(float(log_terms.pop(self.dataset.target, None) is not None))
        return ModelFrame(frame.iloc[:, :-1], frame.iloc[:, -1], tuple(log_terms.values()), target_transform)

    def undo_log_transform(self, equation: Equation, frame: ModelFrame, rows: IntArray) -> Equation:
        """Rewrite `equation`, fitted to `rows` of `frame`, in the encoded columns and the untransformed target."""
        variables = self.encoded.variables
        columns = dict(zip((variable.name for variable in variables), self.encoded.values[rows].T, strict=True))
        return replace(
            equation,
            target=self.dataset.target,
            expression=call("exp", equation.expression) if frame.target_transform.sign else equation.expression,
            inputs=variables,
            terms=(*frame.log_terms, *equation.terms),
            validity=compute_observed_bounds(map(Symbol, columns), columns),
        )

    def expand_encoded_inputs(self, equation: Equation, rows: IntArray) -> Equation:
        """Rewrite the indicators and defined inputs of `equation` as terms. `rows` bound the added source columns."""
        # An indicator's bound is informative only where it excludes a level that is absent from the training rows.
        indicators = {Symbol(term.variable.name) for term in self.encoded.indicators}
        bounds = [bound for bound in equation.validity if bound.expression not in indicators or bound.low == bound.high]
        terms = select_required_terms(self.encoded.indicators, *(Symbol(variable.name) for variable in equation.inputs))
        category_names = set(collect_names(*(term.expression for term in terms)))
        inputs = [variable for variable in equation.inputs if Symbol(variable.name) not in indicators]
        inputs += [entry.variable for entry in self.encoded.inputs if entry.variable.name in category_names]
        expanded = replace(equation, inputs=tuple(inputs), terms=(*terms, *equation.terms), validity=tuple(bounds))
        return self.dataset.expand_defined_inputs(expanded, rows)


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The arguments of an estimator's `fit`. `log_terms` define the columns of `X` that are logarithms."""

    X: pd.DataFrame
    y: pd.Series
    log_terms: tuple[NamedTerm, ...]
    target_transform: LogTransform

    def select_rows(self, rows: IntArray) -> tuple[pd.DataFrame, pd.Series]:
        return self.X.iloc[rows], self.y.iloc[rows]

"""Records in an equation the dataset that it was fitted to."""

from dataclasses import replace

from eqgen.core.arrays import IntArray
from eqgen.data.dataset import Dataset
from eqgen.expressions import Equation
from eqgen.expressions.validity.domain import TrainingSet


def attach_dataset(equation: Equation, dataset: Dataset, rows: IntArray | slice = slice(None)) -> Equation:
    """Return `equation` with the conditions that selected `dataset`, and with its `rows` as the training set."""
    columns = {variable.name: dataset.source_columns[variable.name][rows] for variable in equation.inputs}
    training_set = TrainingSet.from_columns(columns, dataset.measured[rows])
    return replace(equation, conditions=dataset.conditions, training_set=training_set)

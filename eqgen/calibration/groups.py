"""Assigns the rows of a calibration to independent groups."""

import numpy as np

from eqgen.calibration.annex_d import MIN_SIZE_DESIGN
from eqgen.core.arrays import BoolArray, IntArray
from eqgen.data import Column
from eqgen.data.cells import Cells
from eqgen.data.roles import UNNAMED_GROUP, fill_group_labels, is_single_group_column
from eqgen.data.selection import collect_excluded_rows
from eqgen.evaluation.models import Evaluation
from eqgen.model_selection.groups import merge_linked_groups


def assign_group_codes(evaluation: Evaluation) -> IntArray | None:
    """Return a group code for each row, or None if no group is named.

    Labels that share duplicate rows form one group, and so do rows that were one group in the first equation's fit.
    """
    model, is_default = evaluation.models[0], evaluation.dataset.options.group is None
    held_out, row_count = model.equation and model.equation.held_out, len(evaluation.dataset.measured)
    fit_codes = np.full(row_count, -1)
    if is_default and held_out and held_out.studies and model.held_out_indices is not None:
        fit_codes = np.where(model.held_out_indices >= 0, np.array(held_out.studies)[model.held_out_indices], -1)
    if evaluation.group:
        labels = fill_group_labels(evaluation.group)[0][evaluation.rows]
        links = np.unique(np.where(fit_codes >= 0, row_count + fit_codes, np.arange(row_count)), return_inverse=True)[1]
        codes = merge_linked_groups(_join_labels(evaluation, evaluation.group, labels), links)
        return _merge_unnamed(codes, labels == UNNAMED_GROUP)
    if is_default and any(map(is_single_group_column, evaluation.namespace.table.columns)):
        return np.zeros(row_count, dtype=np.int64)
    if held_out and held_out.has_named_studies and (fit_codes >= 0).any():
        return _merge_unnamed(fit_codes, fit_codes < 0)
    return None


def _merge_unnamed(codes: IntArray, is_unnamed: BoolArray) -> IntArray:
    """Move unlabelled rows to the largest group where a group of their own could reach the minimum group count."""
    named, sizes = np.unique(codes[~is_unnamed], return_counts=True)
    return np.where(is_unnamed, named[sizes.argmax()], codes) if 0 < len(named) < MIN_SIZE_DESIGN else codes


def _join_labels(evaluation: Evaluation, group: Column, labels: Cells) -> IntArray:
    from eqgen.model_selection.duplicates import count_shared_rows, join_linked_labels

    namespace, dataset = evaluation.namespace, evaluation.dataset
    inputs = [namespace.get_column(name) for name, values in dataset.input_columns.items() if np.isfinite(values).all()]
    columns = [*inputs, evaluation.target]
    values = np.column_stack([column.values[evaluation.rows] for column in columns])
    excluded = collect_excluded_rows(namespace.table, dataset.options, columns, group, evaluation.rows)
    links = count_shared_rows(values, labels, excluded) if inputs else []
    return join_linked_labels(labels, links, join_copies=True)

"""Selects the rows, inputs and groups of a dataset from a table, with a note on every row or column that is dropped."""

import re
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_count, format_list
from eqgen.core.messages import Message, filter_messages
from eqgen.core.options import format_option
from eqgen.data.cells import Cells, format_cell
from eqgen.data.column import Column, Role
from eqgen.data.dataset import Dataset, LabelledRows
from eqgen.data.gaps import MIN_ROW_COUNT, InputCandidates, select_inputs
from eqgen.data.headers import split_header
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.options import DatasetOptions
from eqgen.data.roles import check_group_sizes, fill_group_labels, is_row_counter, is_single_group_column
from eqgen.data.table import Table
from eqgen.data.target_checks import find_target_transforms, is_approaching_zero, mask_opposite_signs, mask_stray_values
from eqgen.data.weights import drop_unweighted_rows, resolve_weight_column
from eqgen.expressions.validity.conditions import Condition, infer_condition

_MEASUREMENT_ROLES = (Role.INPUT, Role.MOSTLY_EMPTY, Role.CONSTANT)
_PROPERTY_ROLES = (Role.INPUT, Role.CATEGORY, Role.CONSTANT)
_UNUSED_COLUMN_CODES = (
    "data.unnamed_columns",
    "data.unused_columns",
    "data.categories",
    "data.constant_inputs",
    "data.unsaved_formulas",
    "data.sparse_inputs",
)


def build_dataset(
    table: Table, options: DatasetOptions, required_inputs: Collection[str] = (), prefers_one_sign: bool = False
) -> Dataset:
    """Return the complete, finite rows of the target and the inputs that `options` select from `table`.

    The default inputs include `required_inputs` whatever their gaps. `prefers_one_sign` drops the few rows whose
    target would rule out a relative loss for all the others.
    """
    namespace = ColumnNamespace(table, options.define)
    notes = list(table.notes)
    target = namespace.get_numeric_column(options.target)
    group = resolve_group_column(namespace, options.group, target)

    rows = namespace.filter_rows(options.where, notes) if options.where else np.ones(len(table), dtype=bool)
    rows = drop_incomplete_rows(namespace, rows, [target], notes)
    if weights := resolve_weight_column(namespace, options.weights, [target, group]):
        rows = drop_unweighted_rows(namespace, rows, weights, notes)
    _check_row_count(table, rows, notes)
    if prefers_one_sign:
        rows = _drop_stray_targets(table, target, rows, notes)
    if options.inputs:
        inputs, categories = _resolve_named_inputs(namespace, options.inputs, target, group, notes)
    else:
        inputs, categories = _select_default_inputs(namespace, target, group, weights, notes)
        inputs = _drop_target_transforms(table, inputs, rows, target, required_inputs, notes)
    if categories:
        notes.append(Message("data.categories", columns=[column.name for column in categories]))
    inputs = _drop_constant_inputs(table, inputs, rows, notes)  # First too, so that their missing values drop no rows.
    candidates = (
        None if options.inputs else _collect_candidates(namespace, rows, inputs, target, group, required_inputs)
    )
    if candidates:
        inputs = _drop_sparse_inputs(namespace, inputs, rows, select_inputs(candidates), notes)
    rows = drop_incomplete_rows(namespace, rows, inputs, notes, is_optional=True)
    namespace.check_numbers([target, *inputs], rows)
    _check_row_count(table, rows, notes)
    if target.is_constant(rows):
        raise InputError(
            f"{table.origin}: the target {target.title} is {target.values[rows][0]:g} in every test, so there is "
            f"nothing to explain. Choose another {format_option('target')}, or add tests in which it differs."
        )
    inputs = _drop_constant_inputs(table, inputs, rows, notes)
    groups = _select_groups(table, group, rows, notes, is_required=options.group is not None) if group else None
    group = None if groups is None else group

    terms = namespace.list_defined_terms(inputs)
    sources = namespace.list_source_columns([namespace.get_column(term.variable.name) for term in terms])
    values = {
        c.variable: c.values[rows] if c.is_numeric and c not in categories else c.labels[rows].astype(str)
        for c in (*(column for column in inputs if column in table.columns), *sources, *categories)
    }
    return Dataset(
        target=target.variable,
        measured=target.values[rows],
        values=values,
        inputs=tuple(column.variable for column in inputs),
        terms=terms,
        source_variables=tuple(column.variable for column in sources),
        category_names=tuple(column.name for column in categories),
        groups=groups,
        weights=weights.values[rows] if weights else None,
        group_column=group.name if group else None,
        row_numbers=table.row_numbers[rows],
        source_row_count=len(table),
        options=options,
        notes=tuple(notes),
        excluded_rows=collect_excluded_rows(table, options, [*inputs, target], group, rows) if group else None,
        conditions=_list_conditions(namespace, options.where, target, weights, rows),
        input_candidates=candidates,
    )


def build_surrogate_dataset(table: Table, options: DatasetOptions) -> Dataset:
    """Drop stray targets as `fit` does, unless the target approaches zero or `options.where` names it."""
    target = ColumnNamespace(table, options.define).get_column(options.target)
    is_filtered = re.search(rf"(?<!\w){re.escape(target.name)}(?!\w)", options.where or "")
    return build_dataset(table, options, prefers_one_sign=not (is_filtered or is_approaching_zero(target.values)))


def resolve_group_column(namespace: ColumnNamespace, name: str | None, target: Column | None) -> Column | None:
    """Return the column `name`, or the detected group column if `name` is None, or None if it is "none"."""
    if name is None:
        return next((c for c in namespace.columns if c.role is Role.GROUP and c is not target), None)
    group = None if name.lower() == "none" else namespace.get_column(name)
    if target and group is target:
        option = format_option("group")
        raise InputError(f"{target.title} is both the target and the {option}. Name the column of studies, or none.")
    return group


def drop_incomplete_rows(
    namespace: ColumnNamespace, rows: BoolArray, columns: Sequence[Column], notes: list[str], is_optional: bool = False
) -> BoolArray:
    """Return `rows` without those that lack a value of `columns`. If `is_optional`, notes offer to drop the column."""
    for column in namespace.list_source_columns(columns):
        if len(dropped := namespace.table.row_numbers[rows & ~column.is_filled]):
            notes.append(Message("data.incomplete_rows", rows=dropped, column=column.name, is_optional=is_optional))
            rows = rows & column.is_filled
    return rows


def collect_excluded_rows(
    table: Table, options: DatasetOptions, columns: Sequence[Column], group: Column, selected_rows: BoolArray
) -> LabelledRows | None:
    """Return `columns` for the complete rows outside `selected_rows`, including those that a ledger removed."""
    full_table = table.before_exclusions or table
    is_excluded = ~np.isin(full_table.row_numbers, table.row_numbers[selected_rows])
    if not is_excluded.any():
        return None
    namespace = ColumnNamespace(full_table, options.define)
    values = np.column_stack([namespace.get_column(column.name).values[is_excluded] for column in columns])
    is_complete = np.isfinite(values).all(axis=1)
    labels = fill_group_labels(namespace.get_column(group.name))[0][is_excluded]
    return LabelledRows(values[is_complete], labels[is_complete]) if is_complete.any() else None


def _resolve_named_inputs(
    namespace: ColumnNamespace, names: Sequence[str], target: Column, group: Column | None, notes: list[str]
) -> tuple[list[Column], list[Column]]:
    """Return the numeric inputs and the categories among the columns `names`."""
    columns = list(dict.fromkeys(map(namespace.get_column, _join_split_headers(namespace.table, names))))
    categories = [column for column in columns if column.role is Role.CATEGORY]
    inputs = [namespace.get_numeric_column(column.name) for column in columns if column not in categories]
    option = format_option("inputs")
    if target in inputs:
        raise InputError(f"{target.title} is the target, so it cannot be an input too. Take it out of {option}.")
    if set(namespace.list_source_columns([target])) <= set(namespace.list_source_columns(inputs)):
        raise InputError(
            f"The target {target.name} and the inputs are computed from the same measurements, so any fit would be "
            f"circular. Take the measured result, and all that is defined from it, out of {option}."
        )
    used = [*columns, *namespace.list_source_columns([target, *inputs]), target, group]
    if unused := [column.name for column in namespace.table.columns if column not in used]:
        notes.append(Message("data.unnamed_columns", columns=unused))
    return inputs, categories


def _select_default_inputs(
    namespace: ColumnNamespace, target: Column, group: Column | None, weights: Column | None, notes: list[str]
) -> tuple[list[Column], list[Column]]:
    """Return the measurement columns and the categories."""
    sources = {column: namespace.list_source_columns([column]) for column in namespace.columns}
    if target not in namespace.table.columns:
        raise InputError(
            f"The target {target.name} is defined from {format_list([c.name for c in sources[target]])}, and the "
            f"measured result among them must not be an input. Name the inputs with {format_option('inputs')}."
        )
    candidates = [c for c in namespace.columns if c not in (target, group, weights) and sources[c]]
    categories = [column for column in candidates if column.role is Role.CATEGORY]
    inputs = [c for c in candidates if c.is_numeric and c.role in _MEASUREMENT_ROLES and target not in sources[c]]
    unused = [_describe_unused_column(c) for c in candidates if c not in inputs and c not in categories]
    if group and group.is_numeric and group.role is not Role.GROUP:
        unused.append(Message("data.unused_group", column=group.name))
    if unused:  # Joined by the template, because its "and" format truncates a long list.
        notes.append(Message("data.unused_columns", columns=unused[:-1], last_column=unused[-1]))
    notes += [Message("data.row_counter", column=column.name) for column in inputs if is_row_counter(column)]
    return inputs, categories


def _join_split_headers(table: Table, names: Sequence[str]) -> list[str]:
    """Restore each header such as "Depth, d (mm)" that was split at its commas, as part of a list."""
    headers = [*(column.variable.header for column in table.columns), *chain.from_iterable(table.header_texts)]
    headers += [split_header(header).label for header in headers]
    header_by_parts = {tuple(map(format_cell, header.split(","))): header for header in headers if "," in header}
    joined, start = [], 0
    while start < len(names):
        matches = [parts for parts in header_by_parts if tuple(names[start : start + len(parts)]) == parts]
        parts = max(matches, key=len, default=(names[start],))
        joined.append(header_by_parts.get(parts, names[start]))
        start += len(parts)
    return joined


def _drop_stray_targets(table: Table, target: Column, rows: BoolArray, notes: list[str]) -> BoolArray:
    """Return `rows` without a few stray zeros or signs. If there are more zeros, note their effect on the loss."""
    indices = np.flatnonzero(rows & np.isfinite(target.values))
    if len(indices) <= MIN_ROW_COUNT:
        return rows
    values, row_numbers = target.values[indices], table.row_numbers[indices]
    if (is_stray := mask_stray_values(values)).any():
        notes.append(Message("data.stray_targets", rows=row_numbers[is_stray], column=target.name))
    elif (is_opposite := mask_opposite_signs(values)).any() and not values[is_opposite].any():
        notes.append(Message("data.zero_targets", rows=row_numbers[is_opposite], column=target.name))
    return rows & ~np.isin(table.row_numbers, row_numbers[is_stray])


def _drop_target_transforms(
    table: Table, inputs: list[Column], rows: BoolArray, target: Column, required: Collection[str], notes: list[str]
) -> list[Column]:
    varying = [column for column in inputs if column in table.columns and not column.is_constant(rows)]
    transforms = [column for column in find_target_transforms(target, varying, rows) if column.name not in required]
    if transforms:
        names = [column.name for column in transforms]
        notes.append(Message("data.target_transforms", columns=names, count=len(names), target=target.name))
    return [column for column in inputs if column not in transforms]


def _mask_filled_rows(namespace: ColumnNamespace, column: Column) -> BoolArray:
    return np.logical_and.reduce([source.is_filled for source in namespace.list_source_columns([column])])


def _collect_candidates(
    namespace: ColumnNamespace,
    rows: BoolArray,
    inputs: list[Column],
    target: Column,
    group: Column | None,
    required: Collection[str],
) -> InputCandidates | None:
    """Return `inputs` on `rows`, or None if they have no gaps."""
    if (is_filled := np.column_stack([_mask_filled_rows(namespace, column)[rows] for column in inputs])).all():
        return None
    return InputCandidates(
        names=tuple(column.name for column in inputs),
        values=np.column_stack([column.values[rows] for column in inputs]),
        is_filled=is_filled,
        measured=target.values[rows],
        groups=fill_group_labels(group)[0][rows] if group else None,
        row_numbers=namespace.table.row_numbers[rows],
        required=frozenset(required),
    ).subsample_rows()


def _drop_sparse_inputs(
    namespace: ColumnNamespace, inputs: list[Column], rows: BoolArray, kept_names: Collection[str], notes: list[str]
) -> list[Column]:
    gap_counts = {c.name: (rows & ~_mask_filled_rows(namespace, c)).sum() for c in inputs if c.name not in kept_names}
    if gap_counts:
        columns = [Message("data.gap_count", column=name, count=count) for name, count in gap_counts.items()]
        notes.append(Message("data.sparse_inputs", columns=columns, count=len(columns), row_count=rows.sum()))
    return [column for column in inputs if column.name in kept_names]


def _describe_unused_column(column: Column) -> Message:
    if column.is_numeric and column.role in _MEASUREMENT_ROLES:
        return Message("data.unused_derived", column=column.name)
    descriptions = {
        Role.GROUP: Message("data.unused_group", column=column.name),
        Role.SERIAL_NUMBER: Message("data.unused_serial_number", column=column.name),
        Role.YEAR: Message("data.unused_year", column=column.name),
        Role.SPECIMEN_NAME: Message("data.unused_specimen_name", column=column.name),
        Role.CONSTANT: Message("data.unused_constant", column=column.name),
    }
    return descriptions.get(column.role) or Message("data.unused_by_role", column=column.name, role=column.role.value)


def _check_row_count(table: Table, rows: BoolArray, notes: list[str]) -> None:
    if rows.sum() < MIN_ROW_COUNT:
        causes = notes[len(table.notes) :] if rows.sum() < len(table) else []
        causes += filter_messages(table.notes, "data.unsaved_formulas")
        problem = f"{table.origin} has too few rows: {format_count(int(rows.sum()), 'usable test')}"
        remedy = f"Add tests, fill the gaps, or ask for less with {format_option('inputs')} or {format_option('where')}"
        lines = [f"{problem}, and at least {MIN_ROW_COUNT} are needed.", *causes]
        raise InputError("\n".join([*lines, f"{remedy}." if causes else "Add more tests."]))


def _drop_constant_inputs(table: Table, inputs: list[Column], rows: BoolArray, notes: list[str]) -> list[Column]:
    if constants := [column for column in inputs if column.is_constant(rows)]:
        values = [Message("data.constant_value", column=c.name, value=np.nanmax(c.values[rows])) for c in constants]
        notes.append(Message("data.constant_inputs", values=values))
    if len(constants) == len(inputs):
        causes = filter_messages(notes, *_UNUSED_COLUMN_CODES)
        problem = f"{table.origin} has no inputs: no column of numbers varies, apart from the target."
        remedy = f"Add such a column, or name one with {format_option('inputs')}."
        raise InputError("\n".join([problem, *causes, remedy]))
    return [column for column in inputs if column not in constants]


def _select_groups(table: Table, group: Column, rows: BoolArray, notes: list[str], is_required: bool) -> Cells | None:
    """Return the group labels of `rows`. For a single group, return None, or raise InputError if `is_required`."""
    labels, filling = fill_group_labels(group)
    if (group_count := len(set(labels[rows]))) >= 2:
        notes.append(Message("data.groups", count=group_count, column=group.title, filling=filling))
        notes += [] if group.role is Role.GROUP else check_group_sizes(group, is_used=True)
        return labels[rows]
    if is_required:
        raise InputError(
            f"{table.origin}: {group.title} names only one study among these tests, so none can be held out. "
            f"Choose another column, or give {format_option('group', 'none')}."
        )
    notes.append(Message("data.single_group", column=group.title))
    return None


def _list_conditions(
    namespace: ColumnNamespace, where: str | None, target: Column, weights: Column | None, rows: BoolArray
) -> tuple[Condition, ...]:
    """Return the conditions in `where`, and one for each specimen property that is constant in `rows`.

    A category that `where` names is limited to its remaining levels: shape != "L" says nothing of an untested shape.
    """
    explicit = namespace.parse_conditions(where, unexpanded=[target.name]) if where else ()
    filtered_categories = {name for condition in explicit for name in condition.categories}
    inferred = []
    for column in namespace.table.columns:
        if column.role not in _PROPERTY_ROLES or column in (target, weights) or is_single_group_column(column):
            continue
        cells = column.values[rows] if column.is_numeric else column.labels[rows]
        is_filled = np.isfinite(cells).all() if column.is_numeric else (cells != "").all()
        if is_filled and ((cells == cells[0]).all() or column.name in filtered_categories):
            inferred.append(infer_condition(column.variable, dict.fromkeys(cells.tolist())))
    return (*explicit, *(new for new in inferred if all(new.expression != old.expression for old in explicit)))

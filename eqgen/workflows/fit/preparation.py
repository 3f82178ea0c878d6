"""Resolves a `FitConfig` against a table: the ledger, the dataset, the folds and the search's config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_row_numbers
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset, DatasetOptions, Table, build_dataset
from eqgen.data.headers import abbreviate_header
from eqgen.data.ledger.apply import apply_ledger
from eqgen.data.ledger.entries import Ledger
from eqgen.data.namespace import ColumnNamespace
from eqgen.diagnostics.flags import Flag, evaluate_flags
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.expressions import compute_fingerprint
from eqgen.model_selection.partition import Partition, partition_dataset
from eqgen.symbolic.augmentation import MAX_FITTED_ROWS
from eqgen.symbolic.preprocessing import encode_dataset
from eqgen.symbolic.settings import Steering
from eqgen.symbolic.steering.formula_bounds import parse_formula_bounds
from eqgen.symbolic.steering.search_config import SearchConfig, resolve_search_config
from eqgen.symbolic.steering.template import parse_template
from eqgen.workflows.fit.fold_inputs import FoldInputs, list_steered_columns, select_fold_inputs
from eqgen.workflows.fit.references import expand_references
from eqgen.workflows.ledger.resolution import ResolvedLedger
from eqgen.workflows.study_file import FitConfig


@dataclass(frozen=True, eq=False)
class PreparedFit:
    """`config` has the current ledger rows and fingerprint, and `table` has the ledger applied.

    `baselines` are the equations to compare with. `has_changed` is True if `dataset` differs from that of the
    config's last run.
    """

    config: FitConfig
    ledger: ResolvedLedger
    table: Table
    partition: Partition
    dataset: Dataset
    search_config: SearchConfig
    baselines: Evaluation | None
    flags: tuple[Flag, ...]
    has_changed: bool
    notes: list[str]
    fold_inputs: list[FoldInputs | None]


def prepare_fit(table: Table, config: FitConfig) -> PreparedFit:
    """Raises InputError for every fault in `config` that can be detected before the search."""
    options, ledger = config.dataset_options, ResolvedLedger.resolve(config, table)
    amended_table = apply_ledger(table, ledger.expanded, options.group)
    namespace = ColumnNamespace(amended_table, options.define)
    start_notes: list[str] = []
    steering = replace(config.steering, form=_replace_abbreviations(config.steering.form, namespace))
    steering = expand_references(namespace, options, steering, start_notes)

    def hash_dataset(entries: Ledger) -> str:
        columns = ColumnNamespace(apply_ledger(table, entries, options.group), options.define)
        selected = _select_dataset(columns, options, steering, config.settings.loss)
        return compute_fingerprint(selected.source_columns, selected.measured)

    ledger.check_fingerprint(config.fingerprint, hash_dataset)
    dataset = replace(_select_dataset(namespace, options, steering, config.settings.loss), source_row_count=len(table))
    baselines = evaluate_models(amended_table, options, config.compare, dataset.row_numbers) if config.compare else None
    flags = evaluate_flags(namespace, dataset, config.flags)
    partition = partition_dataset(dataset, config.settings.seed)
    dataset, category_notes = encode_dataset(dataset, partition.folds, partition.group_codes)
    search_config = resolve_search_config(dataset, config.settings, steering)

    def build_with_inputs(names: Sequence[str]) -> Dataset:
        return _select_dataset(namespace, replace(options, inputs=names), steering, config.settings.loss)

    fold_inputs = [select_fold_inputs(dataset, search_config, fold, build_with_inputs) for fold in partition.folds]
    notes = [*ledger.notes, *dataset.notes, *start_notes, *category_notes, *search_config.notes]
    if search_config.template.constants:
        notes.append(Message("fit.fitted_constants", names=list(search_config.template.constants)))
    if len(dataset) > MAX_FITTED_ROWS:
        notes.append(Message("fit.subsampled", row_count=MAX_FITTED_ROWS))
    notes += baselines.notes if baselines else ()
    fingerprint = compute_fingerprint(dataset.source_columns, dataset.measured)
    has_changed = config.fingerprint not in ("", fingerprint)
    config = replace(config, ledger=ledger.ledger, fingerprint=fingerprint)
    return PreparedFit(
        config,
        ledger,
        amended_table,
        partition,
        dataset,
        search_config,
        baselines,
        flags,
        has_changed,
        notes,
        fold_inputs,
    )


def _replace_abbreviations(form: str, namespace: ColumnNamespace) -> str:
    """Replace a header's abbreviation, which older studies use, by its symbol. It would be fitted as a constant."""
    symbols = {abbreviate_header(column.variable.header): column.name for column in namespace.table.columns}
    reserved = {*(column.name for column in namespace.columns), *re.findall(r"(\w+)\s*(?:\[[^\]]*\]\s*)?=(?!=)", form)}
    symbols = {old: new for old, new in symbols.items() if len(old) > 1 and old not in reserved}
    return re.sub(r'`[^`]*`|"[^"]*"|\[[^\]]*\]|\w+', lambda token: symbols.get(token[0], token[0]), form)


def _select_dataset(namespace: ColumnNamespace, options: DatasetOptions, steering: Steering, loss: str) -> Dataset:
    """Return the dataset with every column that `steering` names.

    A template that names all its inputs selects them, so that missing values in other columns drop no rows.
    """
    table = namespace.table
    required = list_steered_columns(steering, namespace.columns)
    has_zero_anchor = any(not anchor.rpartition(":")[2].strip(" 0.") for anchor in steering.anchors)
    prefers_one_sign = loss != "absolute" and not has_zero_anchor
    variables, target = [column.variable for column in namespace.columns], namespace.get_column(options.target).variable
    bounding = [name for bound in parse_formula_bounds(steering, variables, target) for name in bound.columns]
    if not (steering.form or bounding or steering.proportional):
        return build_dataset(table, options, required, prefers_one_sign)
    template = parse_template(steering.form or "?", variables, target)
    constrained = (*steering.require, *steering.increasing, *steering.decreasing, *steering.proportional, *bounding)
    named_columns = [namespace.get_column(name) for name in (*template.columns, *constrained)]
    if not options.inputs and template.arguments is not None and any(column.is_numeric for column in named_columns):
        options = replace(
            options, inputs=tuple(dict.fromkeys(c.name for c in named_columns if namespace.list_source_columns([c])))
        )
    dataset = build_dataset(table, options, required, prefers_one_sign)
    rows = np.isin(table.row_numbers, dataset.row_numbers)
    sources, inputs = (
        namespace.list_source_columns(named_columns),
        [namespace.get_column(variable.name) for variable in dataset.inputs],
    )
    if all(
        source in namespace.list_source_columns([*named_columns, *inputs])
        for source in namespace.list_source_columns([namespace.get_column(options.target)])
    ):
        raise InputError(
            f"The form and the target {dataset.target.name} are computed from the same measurements, so any fit would "
            "be circular. Take the measured result, and all that is defined from it, out of the form."
        )
    for column in sources:
        if (is_missing := rows & ~column.is_filled).any() and column.is_numeric:
            raise InputError(
                f"The form needs {column.name}, which has no value in "
                f"{format_row_numbers(table.row_numbers[is_missing])}. Add it to {format_option('inputs')} to leave "
                "those tests out."
            )
    namespace.check_numbers([column for column in named_columns if column.is_numeric], rows)
    terms = namespace.list_defined_terms([*named_columns, *inputs])
    values = {c.variable: c.values[rows] if c.is_numeric else c.labels[rows].astype(str) for c in sources}
    source_variables = tuple(dict.fromkeys([*dataset.source_variables, *values]))
    values = {**dataset.values, **values}
    # The order of `values` is the printed order of an equation's inputs, with the other categories last.
    order = sorted(values, key=lambda v: v.name in dataset.category_names and v not in source_variables)
    return replace(dataset, terms=terms, values={v: values[v] for v in order}, source_variables=source_variables)

"""Edits of a project's config, as functions from its state to a new config."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError
from eqgen.data import Column, DatasetOptions, ReadOptions, Role
from eqgen.data.column import find_column_index
from eqgen.data.headers import parse_headers
from eqgen.data.ledger.apply import find_group_column
from eqgen.expressions import to_identifier
from eqgen.symbolic.settings import Steering
from eqgen.web.project import ProjectState
from eqgen.workflows.study_file import FitConfig

TARGET, INPUT, GROUP, UNUSED = "target", "input", "study", "not used"
_STEERED_NAME_FIELDS = ("require", "increasing", "decreasing", "proportional", "repeating")


def replace_fields(config: FitConfig, section: str, **values: Any) -> FitConfig:
    """Return `config` with `values` in its member `section`, which validates them."""
    return replace(config, **{section: replace(getattr(config, section), **values)})


def select_sheet(state: ProjectState, sheet: str) -> FitConfig:
    """Another sheet is another table, so nothing that names a column is kept."""
    if state.config.ledger:
        raise InputError("The ledger's rows belong to this sheet. Remove its entries, or start another project.")
    options = {"read_options": ReadOptions(sheet), "dataset_options": DatasetOptions(""), "steering": Steering()}
    return replace(state.config, compare=(), flags=(), **options)  # type: ignore[arg-type]


def list_columns(state: ProjectState) -> list[Column]:
    return state.namespace.columns if state.namespace else list(state.table.columns) if state.table else []


@lru_cache(maxsize=4)
def get_roles(state: ProjectState) -> dict[str, str]:
    """Return each column's use: as in the dataset if there is one, and otherwise as in the options or the header."""
    options, columns = state.config.dataset_options, list_columns(state)
    if state.prepared and not state.config.steering.form:
        inputs = [*state.prepared.dataset.input_columns, *state.prepared.dataset.category_names]
        inputs = list(options.inputs) or inputs
    else:
        inputs = list(options.inputs) or [c.name for c in columns if c.role in (Role.INPUT, Role.CATEGORY)]
    group = state.table and find_group_column(state.table, options.group)
    roles = dict.fromkeys((column.name for column in columns), UNUSED)
    for role, names in ((INPUT, inputs), (GROUP, [group.name] if group else []), (TARGET, [options.target])):
        roles |= {symbol: role for name in names if (symbol := _resolve_name(state, name)) in roles}
    return roles


def assign_role(state: ProjectState, name: str, role: str) -> FitConfig:
    """Inputs stay automatic until one is added or removed. A former target is unused, as it is a measured result."""
    roles, options = get_roles(state), state.config.dataset_options
    previous = roles[name]
    if role == previous:
        return state.config
    roles = {other: UNUSED if used == role != INPUT else used for other, used in roles.items()} | {name: role}
    inputs = [other for other, used in roles.items() if used == INPUT]
    is_automatic = not options.inputs and (role == GROUP or (role == TARGET and not options.target))
    if role == TARGET and state.table and all(column.name != name for column in state.table.columns):
        assert state.namespace is not None
        sources = state.namespace.list_source_columns([state.namespace.get_column(name)])
        inputs, is_automatic = [other for other in inputs if all(other != source.name for source in sources)], False
    if not inputs:
        raise InputError("At least one column must be an input.")
    config = replace_fields(
        state.config,
        "dataset_options",
        target=name if role == TARGET else "" if previous == TARGET else options.target,
        group=name if role == GROUP else "none" if previous == GROUP else options.group,
        inputs=() if is_automatic else inputs,
    )
    return _map_steered_names(config, lambda names: [other for other in names if _resolve_name(state, other) in inputs])


def rename_column(state: ProjectState, name: str, text: str) -> FitConfig:
    """Rename the column in every list of names too. A formula that uses the old name makes the edit fail."""
    assert state.table is not None
    variables = [column.variable for column in state.table.columns]
    parsed, index = parse_headers(v.header for v in variables), [v.name for v in variables].index(name)
    config, symbol = state.config, to_identifier(text) if text else parsed[index].name

    def update_names(names: Iterable[str]) -> list[str]:
        return [symbol if _resolve_name(state, other) == name else other for other in names]

    renames = parse_assignments(config.read_options.rename, "", split_at_last=True)
    renames = {old: new for old, new in renames.items() if find_column_index(old, parsed, state.table.origin) != index}
    renames |= {parsed[index].name: text} if text and text != parsed[index].name else {}
    units = parse_assignments(config.read_options.units, "", split_at_last=True)
    units = dict(zip(update_names(units), units.values(), strict=True))
    config = replace_fields(config, "read_options", rename=renames, units=units)
    options = config.dataset_options
    target, group = update_names([options.target, options.group or ""])
    inputs = update_names(options.inputs)
    config = replace_fields(config, "dataset_options", target=target, group=group or None, inputs=inputs)
    corrections = tuple(replace(entry, column=update_names([entry.column])[0]) for entry in config.ledger.correct)
    return _map_steered_names(replace_fields(config, "ledger", correct=corrections), update_names)


def set_unit(state: ProjectState, name: str, unit: str) -> FitConfig:
    """An empty `unit` restores that of the header."""
    units = parse_assignments(state.config.read_options.units, "", split_at_last=True)
    units = {other: text for other, text in units.items() if _resolve_name(state, other) != name}
    return replace_fields(state.config, "read_options", units=units | ({name: unit} if unit else {}))


def add_definition(state: ProjectState, definition: str) -> FitConfig:
    options = state.config.dataset_options
    names = [variable.name for variable in parse_headers([definition.partition("=")[0].strip()])]
    inputs = [*options.inputs, *names] if options.inputs else ()
    return replace_fields(state.config, "dataset_options", define=[*options.define, definition], inputs=inputs)


def remove_definition(state: ProjectState, definition: str) -> FitConfig:
    options, (variable,) = state.config.dataset_options, parse_headers([definition.partition("=")[0].strip()])

    def remove_name(names: Iterable[str]) -> list[str]:
        return [name for name in names if name != variable.name]

    define = [other for other in options.define if other != definition]
    config = replace_fields(state.config, "dataset_options", define=define, inputs=remove_name(options.inputs))
    return _map_steered_names(config, remove_name)


def set_steered(state: ProjectState, name: str, **memberships: bool) -> FitConfig:
    """Add the input `name` to, or remove it from, each list of `Steering` in `memberships`."""
    lists = {
        field: [other for other in getattr(state.config.steering, field) if _resolve_name(state, other) != name]
        + [name] * is_member
        for field, is_member in memberships.items()
    }
    return replace_fields(state.config, "steering", **lists)


def is_steered(state: ProjectState, name: str, field: str) -> bool:
    return any(_resolve_name(state, other) == name for other in getattr(state.config.steering, field))


def _map_steered_names(config: FitConfig, convert: Callable[[Iterable[str]], list[str]]) -> FitConfig:
    lists = {field: convert(getattr(config.steering, field)) for field in _STEERED_NAME_FIELDS}
    return replace_fields(config, "steering", **lists)


def _resolve_name(state: ProjectState, name: str) -> str:
    """Return the symbol of the column `name`, which may be a header, or `name` itself if there is no such column."""
    try:
        assert state.table is not None
        return (state.namespace or state.table).get_column(name).name if name else name
    except InputError:
        return name

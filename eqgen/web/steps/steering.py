"""The controls of the Search step, one for each field of `SearchSettings` and `Steering`."""

from functools import partial
from typing import Any

from nicegui import ui

from eqgen.web import edits
from eqgen.web.components import controls
from eqgen.web.components.references import add_reference_select
from eqgen.web.labels import get_label
from eqgen.web.page import Page, show_error
from eqgen.web.project import ProjectState

_DIRECTIONS = {"": "any", "increasing": "rises", "decreasing": "falls", "proportional": "in proportion"}
_STRUCTURES = {"design": "design equation", "free": "any formula"}
_OPERATORS = {"design": "usual", "all": "also sin, cos, tanh"}
_LOSSES = {"auto": "automatic", "relative": "relative", "absolute": "absolute"}
_ENGINES = {"native": "eqgen", "gplearn": "gplearn", "pysr": "PySR"}
_TEACHERS = {"": "the tests", "ensemble": "an ensemble", "network": "a network", "anfis": "an ANFIS"}


def build_steering(page: Page) -> None:
    add_text, add_choice = partial(controls.add_text_option, page), partial(controls.add_choice_option, page)
    with controls.add_card("What you know"):
        page.add_region(lambda: _list_inputs(page.state), partial(_build_directions, page), "directions")
        with ui.element().classes("fields"):
            add_text("steering", "at_least", "number or formula", float)
            add_text("steering", "at_most", "number or formula", float)
        add_text("steering", "anchors", "such as T=20: f_c", list)
    with controls.add_card("Shape"):
        add_text("steering", "form", "such as k*b*d^p, or b*d*?(a/d)").props(
            'hint="New letters are fitted constants, and ? is searched for."'
        )
        add_text("steering", "constants", "such as 0<=p<=1; k=0.5", list)
        with ui.element().classes("fields"):
            start = add_reference_select(page, get_label("start")).props("clearable")
            controls.bind_edit(page, start, partial(_get_start, start), partial(_set_steering, "start"))
            page.add_region(lambda: _list_inputs(page.state), partial(_build_piecewise_select, page))
        switch = ui.checkbox(get_label("dimensionless")).props("dense")
        get_value = lambda state: state.config.steering.dimensionless  # noqa: E731
        controls.bind_edit(page, switch, get_value, partial(_set_steering, "dimensionless"), show_error())
    with controls.add_card("Method"), ui.element().classes("fields"):
        add_text("settings", "max_size", kind=float).props("suffix=nodes")
        add_choice("settings", "structure", _STRUCTURES)
        add_choice("steering", "engine", _ENGINES)
        add_choice("steering", "teacher", _TEACHERS)
        add_choice("settings", "loss", _LOSSES)
        add_choice("settings", "operators", _OPERATORS)
        add_text("settings", "seed", kind=float)
        add_text("settings", "time_limit", "none", float)


def _set_steering(name: str, state: ProjectState, value: Any) -> Any:
    return edits.replace_fields(state.config, "steering", **{name: value})


def _get_start(select: ui.select, state: ProjectState) -> str | None:
    if (start := state.config.steering.start) and start not in select.options:
        select.set_options({**select.options, start: start})  # type: ignore[dict-item]
    return start or None


def _list_inputs(state: ProjectState) -> list[str]:
    roles = edits.get_roles(state)
    return [
        column.name for column in edits.list_columns(state) if roles[column.name] == edits.INPUT and column.is_numeric
    ]


def _build_piecewise_select(page: Page, names: list[str]) -> None:
    controls.add_choice_option(page, "steering", "piecewise", {"": "no input"} | {name: name for name in names})


def _build_directions(page: Page, names: list[str]) -> None:
    for heading in ("As this rises,", "the result", get_label("require")):
        ui.label(heading).classes("column-heading")
    for name in names:
        _build_direction_row(page, name)


def _build_direction_row(page: Page, name: str) -> None:
    def get_direction(state: ProjectState) -> str:
        return next((field for field in _DIRECTIONS if field and edits.is_steered(state, name, field)), "")

    def set_direction(state: ProjectState, direction: str) -> Any:
        return edits.set_steered(state, name, **{field: field == direction for field in _DIRECTIONS if field})

    ui.label(name).classes("code")
    toggle = ui.toggle(_DIRECTIONS, value="").props(
        "dense no-caps no-wrap unelevated role=group toggle-color=blue-1 toggle-text-color=primary"
    )
    checkbox, message = ui.checkbox().props("dense"), show_error()
    toggle.props["aria-label"] = f"The result as {name} rises"
    checkbox.props["aria-label"] = f"Require {name}"
    controls.bind_edit(page, toggle, get_direction, set_direction, message)
    controls.bind_edit(
        page,
        checkbox,
        lambda state: edits.is_steered(state, name, "require"),
        lambda state, is_required: edits.set_steered(state, name, require=is_required),
        message,
    )

"""Form controls that save a value to the project, and show a refusal beside themselves."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nicegui import ui

from eqgen.web.edits import replace_fields
from eqgen.web.labels import get_label
from eqgen.web.page import Page, show_error
from eqgen.web.project import ProjectState, Stage
from eqgen.workflows.study_file import FitConfig

type Commit = Callable[[Any], Awaitable[str]]
"""Saves a value, and returns the error's text or else ""."""
type Submit = Callable[[], Awaitable[str]]

_FIELD_PROPS = "outlined dense stack-label hide-bottom-space no-error-icon"


def add_input(label: str | None = None, placeholder: str | None = None, value: str = "") -> ui.input:
    return ui.input(label, placeholder=placeholder, value=value).props(f"{_FIELD_PROPS} spellcheck=false")


def add_select(options: Mapping[Any, str] | Sequence[str], label: str | None = None, **arguments: Any) -> ui.select:
    choices = dict(options) if isinstance(options, Mapping) else list(options)
    return ui.select(choices, label=label, **arguments).props(f"{_FIELD_PROPS} options-dense")


def add_button(text: str, on_click: Callable[[], object], icon: str | None = None, style: str = "outline") -> ui.button:
    """`style` is "unelevated" for a screen's main action, "outline" or "flat"."""
    return ui.button(text, on_click=lambda: on_click(), icon=icon).props(f"no-caps no-wrap {style}")


def add_icon_button(icon: str, description: str, on_click: Callable[[], object]) -> ui.button:
    button = ui.button(on_click=lambda: on_click(), icon=icon).props("flat dense round size=sm")
    button.props.update({"aria-label": description, "title": description})
    return button


def add_heading(text: str, level: int = 2) -> ui.label:
    return ui.label(text).classes(f"heading-{level}").props(f"role=heading aria-level={level}")


def add_hint(text: str = "") -> ui.label:
    return ui.label(text).classes("hint")


@contextmanager
def add_card(title: str = "", classes: str = "") -> Iterator[ui.element]:
    with ui.element("section").classes(f"card {classes}") as card:
        if title:
            add_heading(title)
        yield card


def add_row(classes: str = "") -> ui.element:
    return ui.element().classes(f"toolbar {classes}")


def add_empty_state(page: Page, text: str, step: str, error: str = "") -> None:
    """Say what is missing, with a button to the `step` that provides it."""
    with add_card(classes="empty"):
        ui.label(text)
        show_error(error)
        add_button(f"Go to {step.capitalize()}", lambda: page.navigate(step=step), style="unelevated")


def bind_control(page: Page, control: Any, get_value: Callable[[], Any], commit: Commit, message: Any = None) -> None:
    """Keep `control` equal to `get_value()`, and `commit` what the user enters.

    Refused text stays for correction, and a refused choice reverts. The error goes in `message`, or under `control`.
    """
    is_text, submitted = isinstance(control, ui.input), None

    def set_error(text: str) -> None:
        if message:
            message.set_text(text)
        else:
            control.error = text or None

    def show_value(value: Any) -> None:
        nonlocal submitted
        submitted = value
        control.set_value(value)
        set_error("")

    async def submit_value() -> None:
        nonlocal submitted
        if (value := control.value.strip() if is_text else control.value) == submitted:
            return
        submitted = value
        error = await commit(value)
        if not control.is_deleted:
            if error and is_text:
                submitted = None
            elif control.value == value:
                show_value(get_value())
            set_error(error)

    page.watch(control, get_value, show_value)
    if is_text:
        control.on("blur", submit_value, []).on("keydown.enter", submit_value, [])
    else:
        control.on_value_change(submit_value)


def bind_edit(
    page: Page,
    control: Any,
    get_value: Callable[[ProjectState], Any],
    edit: Callable[[ProjectState, Any], FitConfig],
    message: Any = None,
    required_stage: Stage = Stage.SEARCH,
) -> None:
    """Bind `control` to a value of the project's state, which `edit` changes."""

    async def commit(value: Any) -> str:
        return await page.edit_config(lambda state: edit(state, value), required_stage)

    bind_control(page, control, lambda: get_value(page.state), commit, message)


def add_text_option(page: Page, section: str, name: str, placeholder: str = "", kind: type = str) -> ui.input:
    """Add an input for the field `name` of the config's `section`. `kind` is str, float, or list, split at ";"."""

    def format_value(state: ProjectState) -> str:
        value = getattr(getattr(state.config, section), name)
        if isinstance(value, float):
            return f"{value:.15g}"
        return "; ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)

    def edit(state: ProjectState, text: str) -> FitConfig:
        value = text.split(";") if kind is list else parse_number(text) if kind is float else text
        return replace_fields(state.config, section, **{name: value if text else None})

    control = add_input(get_label(name), placeholder)
    bind_edit(page, control, format_value, edit)
    return control


def add_choice_option(page: Page, section: str, name: str, options: Mapping[Any, str]) -> ui.select:
    """Add a list for the field `name` of the config's `section`. A saved value that `options` lacks is added."""

    def get_value(state: ProjectState) -> Any:
        value = getattr(getattr(state.config, section), name)
        value = "" if value is None else value
        if value not in control.options:
            control.set_options({**options, value: str(value)})
        return value

    control = add_select(options, get_label(name))
    bind_edit(
        page, control, get_value, lambda state, value: replace_fields(state.config, section, **{name: value or None})
    )
    return control


def parse_number(text: str) -> int | float | str:
    """Return `text` itself if it is no number, so that the config that receives it reports the error."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return text


def open_dialog(title: str, build_fields: Callable[[], Submit], action: str) -> None:
    """Open a form. `build_fields` returns the function that submits it; it stays open while that returns an error."""

    async def submit_form() -> None:
        button.disable()
        message.set_text(await submit())
        button.enable()
        if not message.text:
            dialog.close()

    with ui.context.client.content, ui.dialog(value=True) as dialog, add_card(title, "dialog") as card:
        submit = build_fields()
        message = show_error()
        with add_row("end"):
            add_button("Cancel", dialog.close, style="flat")
            button = add_button(action, submit_form, style="unelevated")
    for control in card.descendants():
        if isinstance(control, ui.input):
            control.on("keydown.enter", lambda: submit_form() if button.enabled else None, [])
    dialog.on("hide", dialog.delete)

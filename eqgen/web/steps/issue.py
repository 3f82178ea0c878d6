"""Step 5: calibrates an equation, and downloads its exports and reports."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w
from nicegui import ui

from eqgen.calibration.factors import list_numeric_inputs
from eqgen.core.config import load_toml
from eqgen.core.errors import InputError
from eqgen.reporting.document import Caution, Formula
from eqgen.web import sources, tasks
from eqgen.web.components import controls
from eqgen.web.components.documents import add_report_link, read_chapters, show_blocks, show_html
from eqgen.web.components.progress import add_job_controls, find_latest_result
from eqgen.web.components.references import add_reference_select
from eqgen.web.jobs import describe_error
from eqgen.web.labels import format_label, get_label
from eqgen.web.page import Page, run_in_thread, show_error
from eqgen.web.runs import find_run_directory, load_run
from eqgen.web.sources import EquationSource
from eqgen.web.worker import Task
from eqgen.workflows.calibrate import CalibrationConfig

_CALIBRATED_FILES = {
    "nominal_phi.json": "Nominal, with φ",
    "nominal_gamma.json": "Nominal, with γ_M",
    "design.json": "Design value",
    "characteristic.json": "Characteristic value",
}
_LANGUAGES = ("Excel", "Word", "LaTeX", "Markdown", "VBA", "Python", "MATLAB", "C", "Fortran", "JavaScript")
_BIAS_METHODS = {"least-squares": "least squares (Annex D)", "mean": "mean"}
_INPUT_OPTIONS = {"scatter": "0.15", "nominal_ratio": "1.2"}
"""The calibration's options that have a number for each input, with an example."""


def build_step(page: Page) -> None:
    def get_subject() -> tuple[Path | None, int, str, dict[str, str]]:
        others = sources.list_other_sources(page.project)
        return find_run_directory(page.project, page.run_name), page.size, page.source, others

    async def build_content(subject: tuple[Path | None, int, str, dict[str, str]]) -> None:
        directory, size, text, options = subject
        if not directory and not options:
            return controls.add_empty_state(page, "There is no equation to calibrate or export yet.", "search")
        run = await run_in_thread(load_run, page.project, directory) if directory else None
        if run:
            options = {"": f"Run {run.directory.name}, {run.resolve_size(size)} nodes, as chosen in Judge"} | options
        text = text if text in options else next(iter(options))
        with ui.element().classes("split"):
            left, right = ui.element().classes("stack"), ui.element().classes("stack")
        with left, controls.add_card():
            select = controls.add_select(options, "Equation", value=text)
            select.on_value_change(lambda: page.navigate(source=select.value))
        if run and not text:
            source = await run_in_thread(sources.load_run_source, run, run.resolve_size(size))
        else:
            source = await run_in_thread(sources.load_other_source, page.project, text)
        with left, controls.add_card("Calibrate"):
            _CalibrationForm(page, source)
        with right:
            page.add_region(lambda: find_latest_result(source.calibrations), partial(_build_result, page, source))
        return None

    page.add_region(get_subject, build_content)


def _load_options(directory: Path | None) -> dict[str, Any]:
    return load_toml(directory / tasks.OPTIONS_FILE, dict) if directory else {}


class _CalibrationForm:
    """Starts with the values of the latest calibration, and says when they differ from those of the shown result."""

    def __init__(self, page: Page, source: EquationSource) -> None:
        self.source, saved = source, _load_options(find_latest_result(source.calibrations))
        self.inputs: dict[str, dict[str, ui.input]] = {option: {} for option in _INPUT_OPTIONS}
        controls.add_hint("By EN 1990 Annex D and AISI S100. Give each input's scatter in real structures.")
        with ui.element().classes("calibration-inputs"):
            for heading in ("Input", *map(get_label, _INPUT_OPTIONS)):
                ui.label(heading).classes("column-heading")
            for name in list_numeric_inputs(source.equation):
                ui.label(name).classes("code")
                for option, fields in self.inputs.items():
                    fields[name] = controls.add_input(value=str(saved.get(option, {}).get(name, "")))
                    fields[name].props["aria-label"] = f"{get_label(option)} of {name}"
        self.bias = controls.add_select(_BIAS_METHODS, get_label("bias"), value=saved.get("bias", "least-squares"))
        self.match = add_reference_select(page, get_label("match")).props("clearable")
        self.match.set_value(saved.get("match") or None)
        label = f"{get_label('high_is_unsafe')}: it is a load, not a resistance"
        self.high_is_unsafe = ui.checkbox(label, value=saved.get("high_is_unsafe", False)).props("dense")
        add_job_controls(page, "Calibrate", source.calibrations, self.create_task)
        notice = ui.label("The result is for other values. Calibrate again to use these.").classes("prompt")

        def is_outdated() -> bool:
            latest = find_latest_result(source.calibrations)
            return bool(latest and _load_options(latest) != self.read_options())

        page.watch(notice, is_outdated, notice.set_visibility)

    def read_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            option: {
                name: controls.parse_number(text) for name, field in fields.items() if (text := field.value.strip())
            }
            for option, fields in self.inputs.items()
        }
        return options | {
            "bias": self.bias.value,
            "match": self.match.value or "",
            "high_is_unsafe": self.high_is_unsafe.value,
        }

    def create_task(self) -> Task:
        options, source = self.read_options(), self.source
        for option, example in _INPUT_OPTIONS.items():
            if texts := [name for name, value in options[option].items() if isinstance(value, str)]:
                raise InputError(f"{format_label(option)} of {texts[0]} must be a number, such as {example}.")
        fields: dict[str, Any] = options | {"match": options["match"] or None, "aisi": {}, "loads": None}
        config = CalibrationConfig(replace(source.options, inputs=()), source.text, **fields)
        return partial(tasks.calibrate_equation, source.table, config, tomli_w.dumps(options))


def _build_result(page: Page, source: EquationSource, directory: Path | None) -> None:
    _build_downloads(page, source, directory)
    with controls.add_card():
        if directory:
            chapters = read_chapters(directory)
            show_html(chapters.get("summary", ""), "calibration")
            with ui.expansion("How the factors were found").props("dense"):
                show_html(chapters.get("calibration", ""))
            show_html(chapters.get("data", ""))
            return
        cautions = [*source.equation.notes]
        if source.equation.is_best_fit:
            cautions.append("It is a best fit, with no margin of safety. Calibrate it before you design with it.")
        show_blocks(Formula(source.equation), *map(Caution, cautions))


def _build_downloads(page: Page, source: EquationSource, directory: Path | None) -> None:
    async def download_file(render: Any, *arguments: Any) -> None:
        try:
            download = await run_in_thread(render, *arguments)
            ui.download.content(download.content, download.file_name)
            notes.set_text("\n".join(download.notes))
            message.set_text("")
        except Exception as error:
            message.set_text(describe_error(error))

    async def download_export(language: str, lists_tests: bool = False) -> None:
        path = directory / select.value if directory and select.value else None
        await download_file(sources.render_export, source, path, language, lists_tests)

    def add_report_buttons(results: Path, title: str) -> None:
        add_report_link(page, results, f"{title} report")
        archive = partial(
            download_file, lambda: sources.Download(sources.archive_directory(results), f"{title.lower()}.zip")
        )
        controls.add_button(f"{title} files", archive, "folder_zip", "flat")

    options = {name: label for name, label in _CALIBRATED_FILES.items() if directory and (directory / name).exists()}
    options[""] = "Best fit, with no margin of safety" if source.equation.is_best_fit else "As given, not calibrated"
    with controls.add_card("Download"):
        if directory and "design.json" not in options:
            ui.label("The design equation is withheld, for the reasons below.").classes("warning")
        with controls.add_row():
            select = controls.add_select(options, "Version", value=next(iter(options))).classes("version")
            controls.add_button(
                "Excel, with the tests", partial(download_export, "excel", True), "download", "unelevated"
            )
        with controls.add_row():
            for language in _LANGUAGES:
                controls.add_button(language, partial(download_export, language)).props("dense").classes("format")
        message, notes = show_error(), ui.label().classes("warning")
        with controls.add_row():
            if source.results:
                add_report_buttons(source.results, "Equation")
            if directory:
                add_report_buttons(directory, "Calibration")

"""The output of `calibrate`: console text, a notebook fragment, and the report with its files."""

from pathlib import Path

import pandas as pd

from eqgen.calibration.factors import Factors
from eqgen.export import list_equation_file_names, render_equation_files, to_csv
from eqgen.expressions import Equation
from eqgen.reporting.document import Calculator, Chapter, Report, Section, typeset_symbol
from eqgen.reporting.figures import ParityPanel
from eqgen.reporting.files import write_with_report
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.reporting.sections import calibration as sections
from eqgen.reporting.sections.equation_plots import build_group_plots
from eqgen.reporting.sections.scores import build_accuracy_plots, build_notes_section, format_subtitle
from eqgen.workflows.calibrate import CalibrationResult


def format_console(result: CalibrationResult) -> list[str]:
    derivation = [*sections.build_factor_sections(result), build_notes_section(result.notes)]
    outcome = [*sections.build_equation_sections(result), sections.build_withheld_section(result)]
    return render_sections([*derivation, *outcome])


def format_html(result: CalibrationResult) -> str:
    return format_html_fragment([*sections.build_summary_sections(result), build_notes_section(result.notes)])


def save_result(result: CalibrationResult, directory: str | Path) -> list[Path]:
    """Write the results, and remove an earlier run's files for any equation that is now withheld."""
    files, stale = {"margins.csv": to_csv(_build_margin_table(result.factors))}, []
    for name, equation in _get_equations(result).items():
        if equation:
            files |= render_equation_files(equation, name, directory)
        else:
            stale += list_equation_file_names(name)
    report = build_calibration_report(result)
    return write_with_report(directory, files, report, result.factors.evaluation.sources, stale=stale)


def build_calibration_report(result: CalibrationResult) -> Report:
    factors, evaluation, steps = result.factors, result.factors.evaluation, result.factors.steps
    equations = {label: equation for label, equation in _get_equations(result).items() if equation}
    scales = {"equation": 1.0, "characteristic": steps.r_k, "design": steps.r_d}
    panels = [
        ParityPanel(f"{label} ({factors.model.basis})", factors.measured, scales[label] * factors.predicted)
        for label in scales
        if label in ("equation", *equations)
    ]
    columns = {name: values[factors.rows] for name, values in factors.model.columns.items()}
    groups = build_group_plots(panels[0], factors.dataset.target, factors.equation, columns)
    chapters = [
        Chapter("Summary", sections.build_summary_sections(result)),
        Chapter("Calculator", [Section("", [Calculator(equations)] if equations else [])]),
        Chapter("Calibration", [*sections.build_factor_sections(result), sections.build_withheld_section(result)]),
        Chapter("Accuracy", [Section("", [*build_accuracy_plots(evaluation, panels, factors.rows), *groups])]),
        Chapter("Data", [build_notes_section(result.notes)]),
    ]
    title = "Calibration of ", typeset_symbol(factors.dataset.target.name)
    return Report("calibrate", title, format_subtitle(evaluation, steps.n), chapters)


def _get_equations(result: CalibrationResult) -> dict[str, Equation | None]:
    """Return each equation by the stem of its files, or None if it is withheld or was not requested."""
    nominal = result.nominal
    return {
        "nominal_phi": nominal.with_phi if nominal else None,
        "nominal_gamma": nominal.with_gamma if nominal else None,
        "design": result.design,
        "characteristic": result.characteristic,
    }


def _build_margin_table(factors: Factors) -> pd.DataFrame:
    """Return each test's row number, and its ratio to the prediction, to r_k and to r_d."""
    columns = {"row": factors.dataset.row_numbers, "study": factors.dataset.groups, "test": factors.dataset.measured}
    columns[f"predicted ({factors.model.basis})"] = factors.model.predicted
    frame = pd.DataFrame({header: values[factors.rows] for header, values in columns.items() if values is not None})
    scales = {"predicted": 1.0, "r_k": factors.steps.r_k, "r_d": factors.steps.r_d}
    return frame.assign(**{f"test/{name}": pd.Series(factors.ratios) / scale for name, scale in scales.items()})

"""Renders reports with the Jinja templates. All text is escaped, except the MathML and JavaScript that eqgen makes."""

import base64
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from eqgen.export.check_case import find_check_case
from eqgen.export.descriptions import format_unit, typeset_condition
from eqgen.export.document import Line, Math, Span, UnitLabel, get_spans
from eqgen.export.languages.javascript import to_javascript_function
from eqgen.export.mathml import convert_latex_to_mathml, to_mathml
from eqgen.expressions.ast.names import get_latex_symbol
from eqgen.expressions.notes import list_notes
from eqgen.expressions.validity.domain import ApplicabilityDomain
from eqgen.reporting.document import INDENT, Chapter, Report, Section, to_plain_text
from eqgen.reporting.figures.rendering import RenderedFigure, render_plots
from eqgen.reporting.variable_grid import build_variable_grid

_GENERATOR_TAG = re.compile(rb'<meta name="generator" content="eqgen (\w+)">')  # As in report.html.


def to_html(report: Report, figures: Mapping[str, RenderedFigure]) -> str:
    """Return `report` as a page that loads nothing else. `figures` has its rendered plots by name."""
    template = _create_environment().get_template("report.html")
    return template.render(report=report, figures=figures, version=version("eqgen"))


def format_html_fragment(sections: Iterable[Section], title: Line = "", subtitle: str = "") -> str:
    """Return `sections` for a notebook: with styles and plots inline, but no script, and so no `Calculator`."""
    chapter = Chapter("", list(sections))
    template = _create_environment().get_template("fragment.html")
    return template.render(chapter=chapter, figures=render_plots(chapter.plots), title=title, subtitle=subtitle)


def render_summary(report: Report) -> str:
    """Return the title and the first chapter of `report` as a notebook fragment."""
    return format_html_fragment(report.chapters[0].sections, report.title, report.subtitle)


def read_command(path: Path) -> str | None:
    """Return the command that wrote the page at `path`, or None if it is unreadable or not from eqgen."""
    with suppress(OSError):
        if match := _GENERATOR_TAG.search(path.read_bytes()):
            return match[1].decode()
    return None


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "type_name": lambda block: type(block).__name__,
        "line": lambda line: Markup().join(map(_render_span, get_spans(line))),
        "plain_text": to_plain_text,
        "base64": lambda content: base64.b64encode(content).decode(),
        "mathml": lambda equation: Markup(to_mathml(equation)),
        "javascript": lambda equation: Markup(to_javascript_function(equation)),
        "symbol": lambda variable: _typeset_math(get_latex_symbol(variable)),
        "unit": lambda variable: "" if variable.unit == "-" else format_unit(variable.unit),
        "variable_grid": build_variable_grid,
        "initial_inputs": lambda equation: case.inputs if (case := find_check_case(equation)) else {},
        "conditions": lambda equation: [typeset_condition(equation, condition) for condition in equation.conditions],
        "notes": list_notes,
        "domains": lambda calculator: [_dump_domain(equation.domain) for equation in calculator.equations.values()],
    }
    return environment


@cache
def _typeset_math(latex: str) -> Markup:
    return Markup(convert_latex_to_mathml(latex))


def _render_span(span: Span) -> Markup | str:
    if isinstance(span, Math):
        return "\N{EM SPACE}" if span == INDENT else _typeset_math(span.latex)
    return format_unit(span.label) if isinstance(span, UnitLabel) else span


def _dump_domain(domain: ApplicabilityDomain | None) -> dict[str, Any] | None:
    """Return the values with which calculator.js tests whether a case is outside `domain`."""
    if domain is None:
        return None
    metric = domain.metric
    return {
        "names": domain.names,
        "isLogged": metric.log_mask.tolist(),
        "centre": metric.center.tolist(),
        "axes": (metric.whitening.T / metric.deviations).tolist(),
        "tests": domain.centers.round(3).tolist(),
        "radius": domain.radius,
    }

"""Plots of equations over the tests, and of errors against an equation's dimensionless groups."""

from collections.abc import Mapping
from functools import partial

from eqgen.evaluation.curves import compute_slices
from eqgen.evaluation.dimensionless_groups import compute_groups
from eqgen.evaluation.models import Evaluation
from eqgen.expressions import Columns, Equation, Variable
from eqgen.reporting.document import Plot
from eqgen.reporting.figures import Axis, ParityPanel, plot_ratios
from eqgen.reporting.figures.slices import plot_slices
from eqgen.reporting.number_format import format_statistic

_MAX_PANEL_COUNT = 12


def build_group_plots(panel: ParityPanel, target: Variable, equation: Equation | None, columns: Columns) -> list[Plot]:
    """Return one plot of the errors in `panel` against the groups of `equation`, or none if it has no group."""
    if not equation or not (groups := compute_groups(equation, columns)):
        return []
    caption = f"Errors against the dimensionless groups of the equation and of its inputs: {panel.title}."
    axes = [(Axis(label), values) for label, values in groups.items()]
    return [Plot("groups", caption, partial(plot_ratios, panel, Axis.from_variable(target), axes))]


def build_slice_plots(evaluation: Evaluation, equations: Mapping[str, Equation]) -> list[Plot]:
    """Return one plot of `equations`, by label, over the tests, or none if no input varies."""
    typical, slices = compute_slices(evaluation, equations) if equations else ({}, [])
    if not slices:
        return []
    caption = "The equations over the tests, dotted outside their ranges."
    if len(slices) > 1:
        values = ", ".join(f"{name}={format_statistic(value)}" for name, value in typical.items())
        caption += (
            f" One input moves at a time, from a typical test: {values}. Each test is adjusted to those other inputs "
            f"by {next(iter(equations))}, so its distance from the other lines is only approximate."
        )
    draw = partial(plot_slices, slices[:_MAX_PANEL_COUNT], Axis.from_variable(evaluation.dataset.target))
    return [Plot("equations", caption, draw)]

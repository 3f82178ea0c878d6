"""The plot of an equation beside a surrogate as one input or ratio moves at a time."""

from dataclasses import replace
from functools import partial

import numpy as np

from eqgen.data import Dataset
from eqgen.evaluation.curves import predict_at_points
from eqgen.evaluation.models import Evaluation
from eqgen.expressions import Equation, Variable
from eqgen.inspection.sweep import Sweep
from eqgen.inspection.sweep_region import SweepRegion
from eqgen.reporting.document import Plot
from eqgen.reporting.figures import Axis, Curve, ResponsePanel, plot_responses
from eqgen.reporting.figures.axes import should_use_log_scale
from eqgen.reporting.number_format import format_statistic


def build_sweep_axis(region: SweepRegion, variable: Variable) -> Axis:
    axis = Axis.from_variable(variable, region.spans[variable.name].is_logarithmic)
    return replace(axis, name=f"{axis.name}, similar shape") if variable.name == region.size else axis


def build_sweep_plots(
    sweep: Sweep | None,
    equation: Equation,
    dataset: Dataset,
    skips_unused: bool = True,
    compared: Evaluation | None = None,
) -> list[Plot]:
    """Return one plot, or none if it would have no panel. `skips_unused` omits what does not move `equation`.

    The equations of `compared` are drawn too.
    """
    if sweep is None:
        return []
    region, panels = sweep.region, []
    predicted = np.where(equation.outside(sweep.columns), np.nan, equation.evaluate(sweep.columns))
    others = predict_at_points(compared, sweep.columns, len(predicted)) if compared else {}
    for variable in (*dataset.values, *(ratio.variable for ratio in region.ratios.values())):
        rows = sweep.varied == variable.name
        is_used = rows.any() and any(len(set(sweep.columns[v.name][rows])) > 1 for v in equation.required_inputs)
        if rows.any() and (is_used or not skips_unused):
            x, in_domain = sweep.columns[variable.name][rows], sweep.in_domain[rows]
            curves = [
                Curve(x, predicted[rows], in_domain, "equation"),
                Curve(x, sweep.predicted[rows], in_domain, sweep.name),
                *(Curve(x, r.predicted[rows], in_domain & r.is_inside[rows], name) for name, r in others.items()),
            ]
            tested = region.compute_coordinate(variable.name, dataset.columns)
            rug = np.nanquantile(tested, np.linspace(0, 1, 101), method="nearest")
            panels.append(ResponsePanel(build_sweep_axis(region, variable), curves, tested_values=rug))
    if not panels:
        return []
    values = np.concatenate([curve.y for panel in panels for curve in panel.curves])
    dependents = {ratio.dependent for ratio in region.ratios.values()}
    base = ", ".join(
        f"{name} = {value if isinstance(value, str) else format_statistic(value)}"
        for name, value in region.base.items()
        if name not in dependents
    )
    caption = (
        f"The equation, within its range, and the {sweep.name} trained on all the tests. One of these moves at a time, "
        f"from a typical test: {base}. The ticks mark values that were tested."
    )
    target = Axis.from_variable(equation.target, should_use_log_scale(values))
    return [Plot("sweeps", caption, partial(plot_responses, panels, target))]

"""The profiler in the Judge step: a slider and a trace for each input."""

from functools import lru_cache
from typing import Any

import numpy as np
from nicegui import ui

from eqgen.export.descriptions import format_unit
from eqgen.expressions import Variable
from eqgen.reporting.figures.axes import should_use_log_scale
from eqgen.reporting.number_format import format_statistic
from eqgen.web.components import controls, plots
from eqgen.web.page import Page, run_in_thread
from eqgen.web.runs import Run
from eqgen.workflows.profiler import Profile, Profiler, Trace

_SLIDER_STEP_COUNT, _THROTTLE_SECONDS = 200, 0.08


@lru_cache(maxsize=2)
def _create_profiler(run: Run) -> Profiler:
    return Profiler(run.prepared)


def build_profiler(page: Page, run: Run) -> None:
    async def build_content(_: None) -> None:
        _ProfilerView(page, run, await run_in_thread(_create_profiler, run))

    page.add_region(lambda: None, build_content)


class _ProfilerView:
    def __init__(self, page: Page, run: Run, profiler: Profiler) -> None:
        self.page, self.run, self.profiler = page, run, profiler
        self.point: dict[str, Any] = dict(profiler.region.base)
        self.variables = {variable.name: variable for variable in profiler.model.inputs}
        with controls.add_row():
            self.result = ui.label().classes("outcome prediction").props("role=status")
            self.details = controls.add_hint()
            self.warning = ui.label().classes("warning")
            for name, levels in profiler.model.levels.items():
                select = controls.add_select(levels, name, value=self.point[name]).classes("narrow")
                select.on_value_change(lambda event, name=name: self.move_point(name, event.value))
        with ui.element().classes("profiles"):
            self.plots = {name: self._build_panel(self.variables[name]) for name in profiler.region.spans}
        controls.add_hint(
            f"Blue: the equation and its interval, dotted outside its range. Green: the {profiler.surrogate_name}, "
            "trained on all the tests. Each trace moves one input, and holds the others."
        )
        page.watch(self.result, lambda: (run.resolve_size(page.size), *self.point.values()), self._draw_profile)

    def move_point(self, name: str, value: Any) -> None:
        self.point[name] = value
        self.page.refresh()

    def _build_panel(self, variable: Variable) -> ui.plotly:
        name, span = variable.name, self.profiler.region.spans[variable.name]
        values = span.interpolate(np.linspace(0, 1, _SLIDER_STEP_COUNT + 1))

        def move_slider(position: int) -> None:
            value = min(max(float(f"{values[position]:.3g}"), span.low), span.high)
            field.set_value(f"{value:.15g}")
            field.error = None
            self.move_point(name, value)

        def enter_value() -> None:
            value = controls.parse_number(field.value)
            field.error = "Enter a number." if isinstance(value, str) or not np.isfinite(value) else None
            if not field.error:
                slider.set_value(int(np.abs(values - float(value)).argmin()))
                self.move_point(name, float(value))

        with ui.element():
            plot = plots.add_plot(f"The result against {name}")
            slider = ui.slider(min=0, max=_SLIDER_STEP_COUNT, value=int(np.abs(values - self.point[name]).argmin()))
            slider.on("update:model-value", lambda event: move_slider(event.args), [None], throttle=_THROTTLE_SECONDS)
            field = controls.add_input(value=f"{self.point[name]:.15g}")
        field.on("keydown.enter", enter_value, []).on("blur", enter_value, [])
        unit = "" if variable.unit == "-" else format_unit(variable.unit)
        field.props.update({"prefix": f"{name} =", "suffix": unit, "aria-label": name})
        slider.props("dense").props["aria-label"] = name
        return plot

    def _draw_profile(self, _: object) -> None:
        equation = self.run.front[self.run.resolve_size(self.page.size)]
        profile = self.profiler.compute_profile(equation, self.point)
        self._show_prediction(profile, equation.target)
        shown = [
            np.append(trace.predicted, trace.surrogate)[np.tile(~trace.is_outside, 2)]
            for trace in profile.traces.values()
        ]
        y = np.concatenate(
            [*shown, profile.point.predicted, profile.point.low, profile.point.high, profile.point.surrogate]
        )
        y = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        is_logarithmic = y.min() > 0 and should_use_log_scale(self.run.prepared.dataset.measured)
        low, high = np.log10([y.min(), y.max()]) if is_logarithmic else (min(y.min(), 0), y.max())
        limits = [float(low - 0.04 * (high - low)), float(high + 0.04 * (high - low))]
        y_axis = plots.build_axis("", bool(is_logarithmic), range=limits, fixedrange=True, automargin=False)
        for name, trace in profile.traces.items():
            x_axis = plots.build_axis(
                "",
                self.profiler.region.spans[name].is_logarithmic,
                fixedrange=True,
                automargin=False,
                nticks=4,
                tickangle=0,
            )
            traces = _build_traces(trace, self.point[name], profile.point.predicted[0])
            margin = {"l": 44, "r": 10, "t": 4, "b": 22}
            self.plots[name].update_figure(plots.build_figure(traces, x_axis, y_axis, margin=margin, hovermode=False))

    def _show_prediction(self, profile: Profile, target: Variable) -> None:
        point, unit = profile.point, "" if target.unit == "-" else format_unit(target.unit)
        predicted, low, high, surrogate = (
            format_statistic(float(values[0]) if np.isfinite(values[0]) else None)
            for values in (point.predicted, point.low, point.high, point.surrogate)
        )
        self.result.set_text(f"{target.name} = {predicted} {unit}")
        self.details.set_text(
            f"{profile.level:.0%} interval {low} to {high}; {self.profiler.surrogate_name} {surrogate}"
        )
        self.warning.set_text(f"This point is {'; '.join(profile.warnings)}." if profile.warnings else "")


def _build_traces(trace: Trace, x: float, y: float) -> list[plots.Figure]:
    low, high, inside = (np.where(trace.is_outside, np.nan, v) for v in (trace.low, trace.high, trace.predicted))
    is_bounded = np.isfinite(low + high)
    outline_x, outline_y = (np.append(a[is_bounded], b[is_bounded][::-1]) for a, b in ((trace.x, trace.x), (low, high)))
    return [
        plots.build_line(outline_x, outline_y, width=0, fill="toself", fillcolor="rgba(0,114,178,0.15)"),
        plots.build_line(trace.x, trace.surrogate, plots.GREEN, "dash", 1.5),
        plots.build_line(trace.x, trace.predicted, plots.BLUE, "dot"),
        plots.build_line(trace.x, inside, plots.BLUE, width=2.5),
        plots.build_line([x], [y], mode="markers", marker={"color": plots.ORANGE, "size": 10}),
    ]

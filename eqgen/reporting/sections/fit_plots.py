"""The plots of the report of `eqgen fit`."""

from dataclasses import replace
from functools import partial

import numpy as np

from eqgen.export.document import Paragraph
from eqgen.model_selection import Scores
from eqgen.reporting.document import (
    Block,
    Choice,
    Plot,
    build_grid,
)
from eqgen.reporting.figures import Axis, ParityPanel, plot_pareto_front
from eqgen.reporting.sections.comparison import list_prediction_series
from eqgen.reporting.sections.equation_plots import build_group_plots
from eqgen.reporting.sections.fit import (
    list_alternatives,
)
from eqgen.reporting.sections.scores import (
    MAIN_METRICS,
    build_parity_plot,
    build_ratio_plots,
    build_row_error_plot,
    build_taylor_plot,
    format_metrics,
)
from eqgen.workflows.fit.result import FitResult


def build_size_blocks(result: FitResult) -> list[Block]:
    front = list_alternatives(result)
    if len(front) < 2:
        return []
    selected_index = next(index for index, equation in enumerate(front) if equation is result.equation)
    scores = [result.score_held_out(equation) for equation in front]
    rows = [
        [
            f"{equation.size}{' (recommended)' * (index == selected_index)}",
            *format_metrics(scores[index], MAIN_METRICS[1:]),
        ]
        for index, equation in enumerate(front)
    ]
    by_cov = result.held_out.cov is not None

    def get_error(scores: Scores) -> float:
        value = scores.cov if by_cov else scores.rmse
        return np.nan if value is None else value

    measure = Axis("Held-out COV of test/predicted") if by_cov else Axis("Held-out RMSE", result.tests.target.unit)
    levels = {
        name: get_error(values) for name, values in result.surrogate_scores.items() if not np.isnan(get_error(values))
    }
    draw = partial(
        plot_pareto_front,
        [equation.size for equation in front],
        list(map(get_error, scores)),
        selected_index,
        levels,
        measure,
    )
    return [
        Plot("size", "Error on held-out tests against the size of the equation, and that of each surrogate.", draw),
        Paragraph(
            "A node is a number, an input or an operation. The figures of an alternative are those of the best "
            "equation within its size in each fold. To use one, add its size to the file's name: equation.json@NODES."
        ),
        Choice(build_grid(["nodes", *MAIN_METRICS[1:]], rows, "lr"), front, selected_index),
    ]


def build_accuracy_plots(result: FitResult) -> list[Plot]:
    dataset = result.tests
    held_out = ParityPanel("equation (held out)", dataset.measured, result.equation.held_out_predictions)
    training = dataset.measured, result.equation.evaluate(dataset.source_columns)
    panels = [replace(held_out, title="equation", training=training)]
    panels += [
        ParityPanel(f"{name} (held out)", dataset.measured, predicted) for name, predicted in result.surrogates.items()
    ]
    return [
        build_parity_plot(panels, dataset.target),
        build_taylor_plot([held_out, *panels[1:]]),
        build_row_error_plot(panels[0], dataset.row_numbers, dataset.target),
        *(
            [build_parity_plot(list_prediction_series(result.comparison), dataset.target, "comparison")]
            if result.comparison
            else []
        ),
        *build_ratio_plots(
            held_out, dataset.target, {variable: dataset.input_columns[variable.name] for variable in dataset.inputs}
        ),
        *build_group_plots(held_out, dataset.target, result.equation, dataset.source_columns),
    ]

"""Tables of metrics and plots of predictions against tests, which several reports share."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.formatting import format_count
from eqgen.evaluation.models import Evaluation
from eqgen.export.document import Line, Paragraph
from eqgen.expressions import Variable
from eqgen.model_selection import Band, RatioSummary, Scores, has_constant_sign
from eqgen.reporting.document import (
    INDENT,
    R2,
    Block,
    Bullets,
    ColumnGroup,
    Headline,
    MathWithText,
    Plot,
    Section,
    build_grid,
    typeset_symbol,
)
from eqgen.reporting.figures import Axis, ParityPanel, plot_parity, plot_ratios
from eqgen.reporting.figures.axes import MAX_DRAWN_POINT_COUNT
from eqgen.reporting.figures.predictions import plot_row_errors
from eqgen.reporting.figures.taylor import plot_taylor_diagram
from eqgen.reporting.number_format import format_statistic

_METRIC_FORMATS: dict[Line, tuple[str, str]] = {
    "n": ("n", "d"),
    "mean": ("mean", ".3f"),
    "COV": ("cov", ".3f"),
    "r": ("r", ".3f"),
    R2: ("r2", ".3f"),
    "RMSE": ("rmse", ".4g"),
    "MAE": ("mae", ".4g"),
    "MAPE %": ("mape", ".1f"),
    "worst %": ("max_ape", ".1f"),
    "RRMSE %": ("rrmse", ".1f"),
    "AA %": ("aa", ".1f"),
}
"""Each heading's attribute of `Scores`, and its format. "mean" and "COV" are those of test/predicted."""
MAIN_METRICS: tuple[Line, ...] = ("n", "mean", "COV", R2, "RMSE", "MAPE %")
ERROR_METRICS: tuple[Line, ...] = ("n", "r", R2, "RMSE", "MAE", "MAPE %", "worst %", "RRMSE %", "AA %")
PREDICTED_OVER_TEST: tuple[Line, ...] = ((ColumnGroup(" predicted/test: "), "mean"), "SD", "COV", "min", "max")
_LESS_OR_EQUAL = MathWithText(r"{}\le{}", " <= ")


def format_metrics(scores: Scores, headings: Sequence[Line]) -> list[str]:
    return [format_statistic(getattr(scores, name), spec) for name, spec in map(_METRIC_FORMATS.__getitem__, headings)]


def format_ratio_metrics(ratio: RatioSummary | None) -> list[str]:
    """Return the mean, SD, COV, minimum and maximum of `ratio`."""
    return [format_statistic(value, ".3f") for value in (vars(ratio).values() if ratio else [None] * 5)]


def build_scores_table(scores: Mapping[str, Scores], metrics: Sequence[Line] = MAIN_METRICS) -> list[Block]:
    """Return a row for each model, and the reason for any missing metric. A name with a leading space is indented."""
    rows = {name: format_metrics(entry, metrics) for name, entry in scores.items()}
    reasons = explain_missing_metrics({name: scores[name] for name, row in rows.items() if "-" in row}, len(scores))
    labels: dict[str, Line] = {name: (INDENT, name.strip()) for name in scores if name.startswith(" ")}
    return [build_grid(["", *metrics], ([labels.get(name, name), *row] for name, row in rows.items())), *reasons]


def build_ratios_table(scores: Mapping[str, Scores]) -> list[Block]:
    """Return each model's test/predicted and predicted/test, or only the reason if no model has them."""
    rows = [
        [name, *format_ratio_metrics(entry.test_over_predicted), *format_ratio_metrics(entry.predicted_over_test)]
        for name, entry in scores.items()
        if entry.test_over_predicted and entry.predicted_over_test
    ]
    header: list[Line] = ["", (ColumnGroup("test/predicted: "), "mean"), *PREDICTED_OVER_TEST[1:], *PREDICTED_OVER_TEST]
    reasons = explain_missing_metrics({name: s for name, s in scores.items() if s.mean is None}, len(scores))
    return [*([build_grid(header, rows)] if rows else []), *reasons]


def explain_missing_metrics(incomplete: Mapping[str, Scores], model_count: int) -> list[Paragraph]:
    """Return each distinct reason in `incomplete`, with its models' names unless all `model_count` share it."""
    names_by_reason: dict[str, list[str]] = {}
    for name, scores in incomplete.items():
        if scores.reason:
            names_by_reason.setdefault(scores.reason, []).append(name)
    return [
        Paragraph(reason if len(names) == model_count else f"{', '.join(names)}: {reason}")
        for reason, names in names_by_reason.items()
    ]


def build_headline(scores: Scores) -> Headline:
    labels: dict[Line, Line] = {"RMSE": "RMSE"}
    if scores.cov is not None:
        labels = {"mean": "mean of test/predicted", "COV": "COV of test/predicted"}
    labels |= {R2: R2, "n": "held-out tests"}
    return Headline(list(zip(format_metrics(scores, list(labels)), labels.values(), strict=True)))


def describe_worst_band(band: Band, target: str) -> Paragraph:
    """Return a remark such as "Worst where 3 <= age <= 7 (262 tests): mean 0.91, COV 0.31."."""
    scores = band.scores
    if scores.broken:
        error = f"{scores.broken} of their predictions are not numbers"
    elif scores.cov is None:
        error = f"RMSE {format_statistic(scores.rmse)}"
    else:
        error = f"mean {scores.mean:.2f}, COV {scores.cov:.2f}"
    name = (typeset_symbol(band.name),) if band.name else ("predicted ", typeset_symbol(target))
    low, high = format_statistic(band.low), format_statistic(band.high)
    where = (*name, f" = {low}") if low == high else (low, _LESS_OR_EQUAL, *name, _LESS_OR_EQUAL, high)
    return Paragraph(("Worst where ", *where, f" ({band.n} tests): {error}."))


def build_notes_section(notes: Iterable[str], title: str = "Notes") -> Section:
    lines = list(dict.fromkeys(notes))
    return Section(title, [Bullets(lines)] if lines else [])


def build_parity_plot(panels: list[ParityPanel], target: Variable, name: str = "parity") -> Plot:
    caption = (
        "Predictions against tests. Above the solid line the prediction is too high, and the dashed lines are 20% "
        "from it. Mean and COV are of test/predicted."
    )
    if any(panel.training or "held out" in panel.title for panel in panels):
        caption += " A held-out prediction is from an equation or a model that was found without that test."
    return Plot(name, caption + _describe_subsampling(panels), partial(plot_parity, panels, Axis.from_variable(target)))


def build_row_error_plot(panel: ParityPanel, row_numbers: IntArray, target: Variable) -> Plot:
    caption = f"Each specimen's test and held-out prediction, and the prediction's error: {panel.title}."
    draw = partial(plot_row_errors, panel, row_numbers, Axis.from_variable(target))
    return Plot("errors", caption + _describe_subsampling([panel]), draw)


def build_taylor_plot(panels: list[ParityPanel]) -> Plot:
    caption = (
        "Taylor diagram of the held-out predictions. The nearer a model is to the star, the smaller the standard "
        "deviation of its errors. The dotted arcs give it as a fraction of that of the tests."
    )
    return Plot("taylor", caption, partial(plot_taylor_diagram, panels))


def build_ratio_plots(panel: ParityPanel, target: Variable, inputs: Mapping[Variable, FloatArray]) -> list[Plot]:
    """Return one plot of the errors against each of `inputs`, or none if there are no inputs."""
    error = "Test/predicted" if has_constant_sign(panel.measured) else "Test minus predicted"
    caption = (
        f"{error} against each input, used or not: {panel.title}. The line joins the medians of groups of tests: "
        f"where it slopes, the prediction misses something that goes with that input.{_describe_subsampling([panel])}"
    )
    axes = [(Axis.from_variable(variable), values) for variable, values in inputs.items()]
    return [Plot("ratios", caption, partial(plot_ratios, panel, Axis.from_variable(target), axes))] if inputs else []


def build_accuracy_plots(
    evaluation: Evaluation, panels: list[ParityPanel], rows: BoolArray | None = None
) -> list[Plot]:
    """Return the parity plot of `panels`, and the ratio plot of the first, which covers `rows` of the dataset."""
    dataset = evaluation.dataset
    inputs = {variable: values if rows is None else values[rows] for variable, values in dataset.values.items()}
    return [build_parity_plot(panels, dataset.target), *build_ratio_plots(panels[0], dataset.target, inputs)]


def format_subtitle(evaluation: Evaluation, row_count: int) -> str:
    source = evaluation.namespace.table.source
    return format_count(row_count, "test") + (f" in {source.name}" if source else "")


def _describe_subsampling(panels: list[ParityPanel]) -> str:
    is_subsampled = any(len(panel.measured) > MAX_DRAWN_POINT_COUNT for panel in panels)
    return " Where tests are dense only some are drawn, so outliers look commoner than they are." * is_subsampled

"""The sections that compare several models on the same rows."""

from collections.abc import Sequence
from itertools import starmap

from eqgen.core.formatting import format_count, format_row_numbers
from eqgen.core.options import format_option
from eqgen.evaluation.comparison import CheckResult, Difference, ModelScore
from eqgen.evaluation.provenance import PredictionBasis
from eqgen.evaluation.statistics import MIN_TREND_ROWS, ErrorTrend, Estimate, RatioStatistics
from eqgen.export.document import Line, Paragraph
from eqgen.model_selection import has_constant_sign
from eqgen.reporting.document import INDENT, R2, Block, Section, build_grid, build_paragraphs, typeset_symbol
from eqgen.reporting.figures import ParityPanel
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.sections.scores import (
    PREDICTED_OVER_TEST,
    explain_missing_metrics,
    format_metrics,
    format_ratio_metrics,
)

_MAX_LABEL_LENGTH = 36
_ERROR_METRICS: tuple[Line, ...] = (R2, "RMSE", "MAPE %")


def build_comparison_sections(result: CheckResult) -> list[Section]:
    """Return the table of test/predicted statistics, and the confidence intervals of the models' differences."""
    dataset, remarks = result.evaluation.dataset, []
    rows: list[tuple[Line, str, RatioStatistics]] = []
    for label, score in label_scores(result):
        rows.append((_append_basis(label, score.model.basis), label, score.overall))
        subsets = {"on fitted rows": score.fitted, "inside its range": score.inside, "outside it": score.outside}
        rows += [((INDENT, name), f"{label}, {name}", s) for name, s in subsets.items() if s and s.scores.n]
        if label != score.model.name:
            remarks.append(f"{label} is {score.model.name}")
        if len(outside := dataset.row_numbers[score.model.is_outside]):
            remarks.append(f"Outside the range of {label}: {format_row_numbers(outside)}.")
    title = f"Test/predicted for {dataset.target.name}, on the same {format_count(len(dataset), 'test')}"
    return [Section(title, [*_build_table(rows, result), *build_paragraphs(remarks)]), _build_interval_section(result)]


def build_detail_sections(result: CheckResult) -> list[Section]:
    """Return the other error metrics, the trends of the errors, and the statistics of each subset."""
    rows, subset_sections = [], []
    for label, score in label_scores(result):
        scores = score.overall.scores
        rows.append([label, *format_metrics(scores, _ERROR_METRICS), *format_ratio_metrics(scores.predicted_over_test)])
        for by, subsets in score.subsets.items():
            table = _build_table([(name, name, statistics) for name, statistics in subsets.items()], result)
            subset_sections.append(Section(f"{label}, by {by}", table))
    metrics = Section("Other measures", [build_grid(["", *_ERROR_METRICS, *PREDICTED_OVER_TEST], rows)])
    return [metrics, _build_trend_section(result), *subset_sections]


def build_row_section(result: CheckResult) -> Section:
    """Return each row's predictions if the rows are too few for statistics, such as a paper's worked examples."""
    dataset = result.evaluation.dataset
    if len(dataset) > MIN_TREND_ROWS:
        return Section("", [])
    columns = [dataset.row_numbers, dataset.measured, *(model.predicted for model in result.evaluation.models)]
    rows = [[str(number), *map(format_statistic, values)] for number, *values in zip(*columns, strict=True)]
    header = ["row", "test", *(label for label, _ in label_scores(result))]
    return Section(f"{dataset.target.name} in each test", [build_grid(header, rows, "lr")])


def label_scores(result: CheckResult) -> list[tuple[str, ModelScore]]:
    """Return each score with its model's name, or with "equation N" if the name is long or not unique."""
    names = [score.model.name for score in result.verdicts]
    return [
        (name if len(name) <= _MAX_LABEL_LENGTH and names.count(name) == 1 else f"equation {index + 1}", score)
        for index, (name, score) in enumerate(zip(names, result.verdicts, strict=True))
    ]


def list_prediction_series(result: CheckResult) -> list[ParityPanel]:
    measured, scores = result.evaluation.dataset.measured, label_scores(result)
    return [ParityPanel(_append_basis(label, s.model.basis), measured, s.model.predicted) for label, s in scores]


def _append_basis(label: str, basis: PredictionBasis) -> str:
    return label if basis is PredictionBasis.AS_GIVEN else f"{label} ({basis})"


def _build_table(entries: Sequence[tuple[Line, str, RatioStatistics]], result: CheckResult) -> list[Block]:
    """Return a table of `entries`, each a label for the table, a name for sentences, and the statistics."""
    rows = []
    for label, _, statistics in entries:
        percentage = None if statistics.unconservative is None else 100 * statistics.unconservative
        tail = [(statistics.fractile, ".3f"), (percentage, ".1f"), (statistics.demerits, "d")]
        ratios = format_ratio_metrics(statistics.scores.test_over_predicted)
        rows.append([label, str(statistics.scores.n), *ratios, *starmap(format_statistic, tail)])
    incomplete = {name: statistics.scores for _, name, statistics in entries if statistics.fractile is None}
    fractile = "95%" if result.high_is_unsafe else "5%"
    header = ["", "n", "mean", "SD", "COV", "min", "max", fractile, "unsafe %", "demerits"]
    return [build_grid(header, rows), *explain_missing_metrics(incomplete, len(entries))]


def _build_interval_section(result: CheckResult) -> Section:
    scores, count = label_scores(result), result.group_count
    rows = [[label, _format_estimate(score.cov)] for label, score in scores if score.cov]
    labels = {score.model.name: label for label, score in scores}
    blocks: list[Block] = [build_grid(["", "COV"], rows, "pl")] if rows else []
    for difference in result.differences:
        blocks += build_paragraphs(_describe_difference(scores[0][0], labels[difference.against], difference))
    if result.evaluation.dataset.groups is None:
        hint = f"Tests of one study share errors, so give {format_option('group')} if you can."
        method = f"Resampled by test ({count:,} that differ). {hint}"
    else:
        method = f"Resampled by study ({count:,}, counting those that share a test as one)."
    return Section("With 95% confidence intervals", [*blocks, Paragraph(method)] if blocks else [])


def _describe_difference(first: str, other: str, difference: Difference) -> list[Line]:
    scatter, bias = difference.scatter, difference.bias
    if scatter.low is None:
        conclusion = "which cannot be told from chance here"
    elif scatter.is_different_from(1):
        conclusion = f"so its scatter is {'smaller' if scatter.value < 1 else 'larger'}, by more than chance"
    else:
        conclusion = "so the difference in scatter may be chance"
    return [
        f"{first} divided by {other}:",
        (INDENT, f"{difference.measure} {_format_estimate(scatter)}, {conclusion}"),
        (INDENT, f"mean {_format_estimate(bias)}, which is margin and not scatter") if bias else "",
    ]


def _format_estimate(estimate: Estimate) -> str:
    value, low, high = (format_statistic(number, ".3f") for number in (estimate.value, estimate.low, estimate.high))
    return value if estimate.low is None else f"{value} ({low} to {high})"


def _build_trend_section(result: CheckResult) -> Section:
    dataset, scores = result.evaluation.dataset, result.verdicts
    operator, spec = ("/", ".2f") if has_constant_sign(dataset.measured) else (" - ", ".3g")
    rows: list[list[Line]] = [
        [typeset_symbol(name), *(_format_trend(score.trends.get(name), spec) for score in scores)]
        for name in dataset.input_columns
        if any(name in score.trends for score in scores)
    ]
    legend = (
        "The mean in the lowest and the highest third of each input, and the rank correlation.",
        "* marks a trend beyond chance, at 95%: the equation misses something that goes with that input.",
    )
    header = ["", *(label for label, _ in label_scores(result))]
    blocks: list[Block] = [build_grid(header, rows, "l"), *build_paragraphs(legend)] if rows else []
    return Section(f"Trend of test{operator}predicted with each input, used or not", blocks)


def _format_trend(trend: ErrorTrend | None, spec: str) -> str:
    if trend is None:
        return "-"
    means = f"{format_statistic(trend.lowest_third, spec)} to {format_statistic(trend.highest_third, spec)}"
    return f"{means} ({trend.correlation.value:+z.2f}){'*' if trend.correlation.is_different_from(0) else ''}"

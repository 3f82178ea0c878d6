"""The sections that the console and the report of `eqgen fit` share."""

from eqgen.export.document import Line, Paragraph
from eqgen.expressions import Equation, Number, to_text
from eqgen.reporting.document import R2, Section, build_grid, build_paragraphs, typeset_symbol
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.sections.scores import build_scores_table, describe_worst_band
from eqgen.workflows.fit.result import FitResult

_SOURCES = {"tests": "the tests alone", "sweeps": "the tests and sweeps of the ensemble", "teacher": "the teacher"}


def describe_origin(result: FitResult) -> str:
    return f"{result.equation.size} nodes, from {_SOURCES[result.search.source]}"


def describe_folds(result: FitResult) -> str:
    groups = f"studies in {result.tests.group_column}" if result.tests.group_column else "replicates"
    return f"{result.folds.max()} folds, keeping {groups} together"


def list_alternatives(result: FitResult) -> list[Equation]:
    """Return the front, without a constant equation unless that is the recommended one."""
    return [equation for equation in result.front if equation.inputs or equation is result.equation]


def build_behaviour_sections(result: FitResult) -> list[Section]:
    trends: list[list[Line]] = [
        [typeset_symbol(direction.name), direction.description] for direction in result.directions
    ]
    proofs = {True: "proved over the whole range", False: "sampled, not proved"}
    constraints = [[item.constraint, proofs[item.proved]] for item in result.satisfied_constraints]
    return [
        Section(f"As each input rises, {result.tests.target.name}", [build_grid((), trends, "lp")] if trends else []),
        _build_constants_section(result),
        Section("Constraints", [build_grid((), constraints, "pl")] if constraints else []),
    ]


def build_scores_section(result: FitResult) -> Section:
    scores = {"equation": result.held_out}
    notes = build_paragraphs(["Mean and COV are of test/predicted. The whole search was repeated without each fold."])
    if result.extrapolated.any():
        scores["  within its range"] = result.score_held_out(result.equation, ~result.extrapolated)
    scores |= {**result.surrogate_scores, "equation, on its fitted tests": result.fitted}
    return Section(
        f"On held-out tests ({describe_folds(result)})",
        [*build_scores_table(scores), *notes, *_list_score_notes(result)],
    )


def _list_score_notes(result: FitResult) -> list[Paragraph]:
    lines: list[Line] = []
    if count := int(result.extrapolated.sum()):
        lines.append(f"Held out, {count:,} of the tests lay outside the range of the equation found without them.")
    if fidelity := result.search.fidelity:
        statistics = R2, f" {format_statistic(fidelity.r2, '.3f')}, COV {format_statistic(fidelity.cov, '.3f')}."
        lines.append(("Fidelity to the surrogate that taught it, on virtual specimens and not tests: ", *statistics))
    return [*build_paragraphs(lines), *list_worst_band(result)]


def list_worst_band(result: FitResult) -> list[Paragraph]:
    return [describe_worst_band(result.worst_band, result.tests.target.name)] if result.worst_band else []


def _build_constants_section(result: FitResult) -> Section:
    constants = result.search.constants
    rows: list[list[Line]] = []
    for constant in constants:
        statistics = map(format_statistic, (constant.estimate, constant.standard_error))
        interval = " to ".join(map(format_statistic, constant.interval))
        rows.append(
            [
                typeset_symbol(constant.name),
                to_text(Number(constant.value)),
                *statistics,
                interval,
                "on its bound" * constant.on_bound,
            ]
        )
    header = ["", "used", "estimate", "standard error", "95% interval", ""]
    bases = build_paragraphs(
        f"Intervals: {basis}." for basis in dict.fromkeys(constant.basis for constant in constants)
    )
    return Section("Constants", [build_grid(header, rows, "lrrrrl"), *bases] if constants else [])

"""The table and plots of input importance."""

from functools import partial

from eqgen.export.document import Line, Paragraph
from eqgen.inspection.importance import Importance
from eqgen.inspection.permutation import FoldStatistics
from eqgen.reporting.document import (
    R2,
    Caution,
    Chapter,
    ColumnGroup,
    Plot,
    Section,
    build_grid,
    build_paragraphs,
    typeset_symbol,
)
from eqgen.reporting.figures import Axis
from eqgen.reporting.figures.importance import InputEffects, plot_beeswarm, plot_importance


def build_importance_section(importance: Importance, target: str) -> Section:
    header: list[Line] = ["", "forest's Gini", (ColumnGroup(f"{importance.model}: "), "permutation"), "SHAP", "trend"]
    header += [(ColumnGroup("equation: "), "SHAP"), "trend"] if importance.agreement else []
    rows: list[list[Line]] = []
    for entry in importance.inputs:
        rows.append(
            [
                typeset_symbol(entry.name),
                *map(_format_mean, (entry.gini, entry.permutation, entry.shap)),
                entry.direction,
            ]
        )
        rows[-1] += [f"{entry.equation_shap:.3f}", entry.equation_direction] if entry.equation_direction else []
    metric = R2, " of " + "ln " * importance.on_logarithm, typeset_symbol(target)
    has_std = importance.inputs[0].permutation.std is not None
    return Section(
        "Importance of the inputs" + (" (in brackets, the standard deviation over folds)" if has_std else ""),
        [
            build_grid(header, rows, "lrrrlrl"[: len(header)]),
            Paragraph(
                ("Permutation is the held-out ", *metric, " lost when the input is shuffled. It orders the table.")
            ),
            Paragraph("SHAP and Gini are shares of the total; Gini flatters inputs with many values."),
            *build_paragraphs([" ".join(importance.agreement)]),
            *(Caution(f"Warning: {warning}") for warning in importance.warnings),
        ],
    )


def build_importance_chapter(importance: Importance, target: str) -> Chapter:
    name, effects = importance.model, [InputEffects(e.name, e.values, e.effects) for e in importance.inputs]
    bars = f"Importance to the {name}, and a forest's Gini. A whisker is the standard deviation over the folds."
    swarm = (
        f"SHAP values. Each dot is a held-out test, placed by how far that input moves the prediction of the {name}."
    )
    axis = Axis(f"Effect on {'ln ' * importance.on_logarithm}{target}")
    plots = [
        Plot("importance", bars, partial(plot_importance, importance)),
        Plot("shap", swarm, partial(plot_beeswarm, effects, axis)),
    ]
    return Chapter("Importance", [build_importance_section(importance, target), Section("", plots)])


def _format_mean(statistics: FoldStatistics) -> str:
    return f"{statistics.mean:z.3f}" + ("" if statistics.std is None else f" ({statistics.std:.3f})")

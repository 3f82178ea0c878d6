"""The console text of `convert`."""

from eqgen.reporting.document import Section
from eqgen.reporting.renderers.console import format_equation_block, format_notes, render_sections
from eqgen.reporting.sections.scores import build_scores_table
from eqgen.workflows.convert import ConversionResult


def format_console(result: ConversionResult, is_rounded: bool) -> list[str]:
    """A rounded equation differs from the original, so both are shown."""
    titles = {"Original": result.original, "Converted and rounded": result.converted}
    equations = titles if is_rounded else {"Equation": result.converted}
    blocks = [format_equation_block(equation, title) for title, equation in equations.items()]
    table = build_scores_table(result.scores) if result.scores else []
    scores = render_sections([Section("Test/predicted, by each equation's own predictions (not held out)", table)])
    return [*blocks, *scores, format_notes(result.notes)]

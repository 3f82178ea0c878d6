"""The notes that must accompany an equation wherever it is printed or exported."""

import json

from eqgen.core.messages import Message
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.conditions import Condition


def format_condition_with_units(condition: Condition) -> str:
    """Return the text of `condition` with the units of its variables, as in `h < 500 (h in mm)`."""
    units = [f"{variable.name} in {variable.unit}" for variable in condition.variables if variable.unit.strip("-")]
    return condition.text + (f" ({', '.join(units)})" if units else "")


def format_definitions_with_units(equation: BaseEquation) -> list[str]:
    """Return a line for each definition, in which a reference value has its unit, as in `d_0 = 250 mm`."""
    names, references = {variable.name for variable in equation.variables}, collect_reference_values(equation.terms)
    return [
        f"{term.variable.name} = {to_text(term.expression, names)}"
        + (f" {term.variable.unit}" if term.variable.name in references else "")
        for term in equation.definitions
    ]


def list_notes(equation: BaseEquation) -> list[str]:
    """Return `equation.notes`, and a summary of the ledger of its study with each distinct reason."""
    if not (amendments := equation.held_out and equation.held_out.amendments):
        return list(equation.notes)
    entries = json.loads(amendments.ledger)["entries"]

    def list_reasons(kind: str) -> list[str]:
        return list(dict.fromkeys(entry["reason"] for entry in entries[kind])) if kind in entries else []

    changes = {
        "exclude": Message("expressions.ledger_exclusions", reasons=list_reasons("exclude")),
        "correct": Message("expressions.ledger_corrections", reasons=list_reasons("correct")),
        "alias": Message("expressions.ledger_aliases", reasons=list_reasons("alias")),
    }
    summary = Message("expressions.ledger_changes", changes=[changes[kind] for kind in changes if kind in entries])
    return [*equation.notes, summary]

"""States what fitted changes did to an equation."""

from eqgen.core.messages import Message
from eqgen.expressions import Equation, Number, to_text, walk
from eqgen.expressions.notes import format_definitions_with_units
from eqgen.symbolic.refinement.changes import PREFACTOR, Change, Constant, Kind
from eqgen.symbolic.refinement.fitting import FittedChanges


def describe_changes(fit: FittedChanges) -> tuple[str, ...]:
    """Return the definition of each new term, and a message for each changed number: its line, if it is ambiguous."""
    equation, original = fit.equation, fit.fitter.original
    assert equation is not None
    names = {variable.name for variable in original.variables}
    new_names = [term.variable.name for term in equation.definitions]
    lines = dict(zip(new_names, format_definitions_with_units(equation), strict=True))
    old_nodes = {term.variable.name: list(walk(term.expression)) for term in original.definitions}
    printed_names = [name for name in lines if name not in names]
    messages: list[Message] = []
    has_factor = any(change.kind in (Kind.FACTOR, Kind.SIZE_EFFECT) for change in fit.changes)
    for change in filter(None, (*fit.changes, fit.scale)):
        if change.dropped:
            cap, name = to_text(change.dropped.expression), change.dropped.variable.name
            messages.append(Message("refinement.dropped", cap=cap, name=name))
        for constant in (constant for constant in change.constants if fit.values[constant.name] != constant.start):
            old, new = (to_text(Number(value)) for value in (constant.start, fit.values[constant.name]))
            if change is PREFACTOR and not has_factor:
                messages.append(Message("refinement.scaled", name=original.target.name, factor=new))
            elif name := constant.term_name:
                messages.append(Message("refinement.refitted", old=old, new=new, name=name))
                if old_nodes[name].count(Number(constant.start)) != 1 or _is_unwritten(constant, change):
                    printed_names.append(name)
    remaining = (m for m in messages if m.values["name"] not in printed_names or m.code == "refinement.dropped")
    return (*(lines[name] for name in dict.fromkeys(printed_names)), *remaining)


def count_added_constants(fit: FittedChanges) -> int:
    """Count the fitted constants that the original does not have."""
    changes = filter(None, (*fit.changes, fit.scale))
    return sum(not c.term_name or _is_unwritten(c, change) for change in changes for c in change.constants)


def list_changed_names(original: Equation, refined: Equation) -> tuple[str, ...]:
    return tuple(term.variable.name for term in refined.definitions if term not in original.definitions)


def _is_unwritten(constant: Constant, change: Change) -> bool:
    """Return whether `constant` is the implicit coefficient 1 of a summand."""
    return constant.start == 1 and change.kind is not Kind.CAP_MOVED

"""Sets the LaTeX symbol, description and unit of an equation's variables."""

from collections.abc import Mapping
from dataclasses import replace

from eqgen.core.errors import InputError
from eqgen.expressions import Equation, NamedTerm, Variable
from eqgen.expressions.ast.names import get_latex_symbol, strip_underscores
from eqgen.units import read_unit


def annotated(
    equation: Equation,
    latex: Mapping[str, str] | None = None,
    descriptions: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
) -> Equation:
    """Return a copy with `latex`, `descriptions` and `units` set, each by identifier or header.

    A missing unit can be set, but an existing one cannot be changed.
    """
    labels = {name: read_unit(unit).label for name, unit in (units or {}).items()}
    replacements = {variable: variable for variable in equation.variables}
    by_label = {v.header: v for v in equation.variables} | {v.name: v for v in equation.variables}
    for field, values in (("latex", latex), ("description", descriptions), ("unit", labels)):
        for name, value in (values or {}).items():
            if not (variable := by_label.get(name)):
                names = ", ".join(variable.name for variable in (equation.target, *equation.inputs))
                raise InputError(f'The equation has no symbol "{name}". Use one of: {names}.')
            if field == "unit" and variable.unit not in ("", value):
                raise InputError(
                    f"The equation's constants are for {variable.name} in {variable.unit}, so it cannot be given "
                    f"in {value}. eqgen convert rewrites them for another unit."
                )
            replacements[variable] = replace(replacements[variable], **{field: value})
            get_latex_symbol(replacements[variable])  # Raises InputError if the LaTeX is not a symbol.
    return replace_variables(equation, replacements)


def adopt_symbols(equation: Equation, source: Equation) -> Equation:
    """Return `equation` with the description of each input that `source` has too, and its subscript if it lacks one."""
    sources = {strip_underscores(variable.name): variable for variable in source.inputs}
    replacements = {}
    for variable in equation.inputs:
        if other := sources.get(strip_underscores(variable.name)):
            is_typeset = variable.name == other.name or "_" in get_latex_symbol(variable)
            latex = variable.latex if is_typeset else get_latex_symbol(other)
            description = other.description or variable.description
            replacements[variable] = replace(variable, latex=latex, description=description)
    return replace_variables(equation, replacements)


def copy_annotations(source: Equation, equation: Equation) -> Equation:
    """Return `equation` with the LaTeX and descriptions of `source`, which has the same names in the same order."""
    pairs = zip(source.variables, equation.variables, strict=True)
    return replace_variables(equation, {own: replace(other, unit=own.unit) for other, own in pairs})


def replace_variables(equation: Equation, replacements: Mapping[Variable, Variable]) -> Equation:
    """Return a copy with each key of `replacements` replaced by its value, which must have the same name."""
    mapping = {variable: variable for variable in equation.variables} | dict(replacements)
    return replace(
        equation,
        target=mapping[equation.target],
        inputs=tuple(mapping[variable] for variable in equation.inputs),
        terms=tuple(NamedTerm(mapping[term.variable], term.expression) for term in equation.terms),
        conditions=tuple(
            replace(condition, variables=tuple(mapping.get(variable, variable) for variable in condition.variables))
            for condition in equation.conditions
        ),
    )

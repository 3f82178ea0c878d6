"""Generates a Python module that depends only on numpy."""

import textwrap
from collections.abc import Iterator

from eqgen.export import descriptions
from eqgen.export.check_case import find_check_case
from eqgen.export.formats import Format
from eqgen.expressions import Call, Equation, Expr, Lookup, Number, collect_names, to_text
from eqgen.expressions.ast.conditions import build_exclusive_branches
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.ast.evaluation import UFUNCS
from eqgen.expressions.ast.names import collapse_whitespace
from eqgen.expressions.notes import format_definitions_with_units
from eqgen.expressions.text.printer import Fragment, Precedence, Printer, format_float
from eqgen.expressions.transforms.subexpressions import list_used_terms

_LINE_WIDTH = 100

# The helpers use no built-in function, because the generated function may shadow it.
_CHECK_RANGE = """
def _check_range(name: str, value: {np}.typing.ArrayLike, low: float, high: float) -> None:
    value = {np}.asarray(value)
    outside = value[~((value >= low) & (value <= high))]
    if outside.size:
        bound = f"{{low:.15g}} <= {{name}} <= {{high:.15g}}"
        {warnings}.warn(f"{{name}} = {{outside[0]:.10g}} is outside the range of validity: {{bound}}.", stacklevel=3)
"""
_CHECK_CONDITION = """
def _check_condition(text: str, indicator: {np}.typing.ArrayLike) -> None:
    if not {np}.all({np}.asarray(indicator) == 1):
        {warnings}.warn(f"A case is outside the range of validity: {{text}}.", stacklevel=3)
"""
_LOOKUP = """
def _lookup(name: str, levels: {np}.typing.ArrayLike, constants: dict) -> {np}.ndarray:
    levels = {np}.asarray(levels).astype({np}.str_)
    for level in {np}.unique(levels).tolist():
        if level not in constants:
            raise ValueError(f"There is no constant for {{name}} = {{level!r}}. Use one of {{[*constants]}}.")
    return {np}.array([constants[level] for level in levels.flat]).reshape(levels.shape)
"""
_SHAPED = """
def _shaped(result: {np}.typing.ArrayLike, *inputs: {np}.typing.ArrayLike) -> float | {np}.ndarray:
    result = {np}.broadcast_arrays(result, *inputs)[0]
    return result.copy() if result.ndim else result.item()
"""


def to_python(equation: Equation) -> str:
    """Return a module with one function, named after the target, that takes keywords and warns outside the range."""
    equation.validate()
    equation = equation.with_conditions_as_bounds()
    names = {variable.name for variable in equation.variables}
    np, warnings = make_unique_name("np", names), make_unique_name("warnings", names)
    printer = _PythonPrinter(np)
    function = [
        f"def {equation.target.name}(",
        *["    *,"] * bool(equation.inputs),
        *(f"    {variable.name}: {np}.typing.ArrayLike," for variable in equation.inputs),
        f") -> float | {np}.ndarray:",
        _format_docstring(equation),
        *_iter_body_lines(equation, printer),
    ]
    helpers = [*dict.fromkeys(_CHECK_CONDITION if bound.label else _CHECK_RANGE for bound in equation.validity)]
    helpers += [_LOOKUP] * bool(printer.tables) + [_SHAPED]
    preamble = [
        '"""An equation, written by eqgen."""' + _format_noqa_comment(equation),
        "from __future__ import annotations",
        *[_format_import("warnings", warnings)] * bool(equation.validity),
        _format_import("numpy", np),
        *(_format_lookup_table(lookup, name) for lookup, name in printer.tables.items()),
    ]
    definitions = ["\n".join(function), *(helper.format(np=np, warnings=warnings).strip() for helper in helpers)]
    return "\n\n\n".join(["\n\n".join(preamble), *definitions]) + "\n"


class _PythonPrinter(Printer):
    """Prints with numpy imported as `np`, and collects in `tables` the name of each lookup's dictionary."""

    def __init__(self, np: str) -> None:
        self.np, self.pi = np, f"{np}.pi"
        self.signs = {"*": " * ", "/": " / ", "^": "**", "and": " & ", "or": " | "}
        self.ufuncs = {name: f"{np}.{f.__name__}({', '.join(['{}'] * f.nin)})" for name, f in UFUNCS.items()}
        self.functions = {name: template for name, template in self.ufuncs.items() if name not in (*self.signs, "+")}
        self.tables: dict[Lookup, str] = {}

    def format_operation(self, node: Call) -> Fragment:
        # Python floats raise an exception or become complex where numpy returns infinity or NaN.
        last = node.operands[-1]
        may_raise = node.operator == "^" or (node.operator == "/" and not (isinstance(last, Number) and last.value))
        if may_raise and not collect_names(node):
            return self.ufuncs[node.operator].format(*map(self.format_node, node.operands)), Precedence.ATOM
        return super().format_operation(node)

    def format_number(self, value: float) -> str:
        return repr(value)

    def format_branches(self, node: Call) -> Fragment:
        branches = build_exclusive_branches(node)
        conditions, values = (", ".join(map(self.format_node, nodes)) for nodes in zip(*branches, strict=True))
        return f"{self.np}.select([{conditions}], [{values}], {self.np}.nan)", Precedence.ATOM

    def format_lookup(self, node: Lookup) -> Fragment:
        table = self.tables.setdefault(node, f"_CONSTANTS_{len(self.tables) + 1}")
        return f'_lookup("{node.name}", {node.name}, {table})', Precedence.ATOM


def _format_import(module: str, alias: str) -> str:
    return f"import {module}" if alias == module else f"import {module} as {alias}"


def _format_noqa_comment(equation: Equation) -> str:
    """Return a directive that allows the names l, I and O, which are common in engineering, if the module has one."""
    ambiguous = {"l", "I", "O"}
    variables = (equation.target, *equation.inputs, *(term.variable for term in list_used_terms(equation)))
    codes = ["E741"] * any(variable.name in ambiguous for variable in variables)
    codes += ["E743"] * (equation.target.name in ambiguous)
    return f"\n\n# ruff: noqa: {', '.join(codes)}" if codes else ""


def _format_lookup_table(lookup: Lookup, name: str) -> str:
    rows = [f"    {_format_string(level, '    ')}: {float(constant)!r}," for level, constant in lookup.constants]
    return "\n".join([f"{name} = {{", *rows, "}"])


def _format_docstring(equation: Equation) -> str:
    variables = [equation.target, *equation.inputs]
    sections = {
        "CAUTION": equation.cautions,
        "Formula": format_definitions_with_units(equation),
        "Units": [f"{v.name}: {descriptions.describe_values(equation, v, _quote)}" for v in variables],
        "Range of validity, outside which it warns": [bound.text for bound in equation.validity],
        "Notes": [*descriptions.describe_manual_checks(equation), *descriptions.list_export_notes(equation)],
    }
    lines = [f"{equation.target.name}, for numbers or arrays in the units below."]
    lines += [*descriptions.format_sections(sections, _wrap_docstring_entry), *_format_doctest(equation)]
    text = "\n".join(lines).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return textwrap.indent(f'"""{text}\n"""', "    ")


def _wrap_docstring_entry(text: str) -> list[str]:
    """Return `text` as lines that have no doctest prompt, and that stay short when escaped."""
    text = collapse_whitespace(text).replace(">>", "> >")
    width = max(_LINE_WIDTH - text.count("\\") - text.count('"""') * 3, _LINE_WIDTH // 2)
    return textwrap.wrap(text, width, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False)


def _format_doctest(equation: Equation) -> list[str]:
    if not (case := find_check_case(equation)):
        return []
    arguments = [
        f"{name}={_format_string(value, '    ...     ') if isinstance(value, str) else format_float(value)}"
        for name, value in case.inputs.items()
    ]
    call = f"    >>> result = {equation.target.name}({', '.join(arguments)})"
    if len(call) > _LINE_WIDTH:
        rows = "".join(f"    ...     {argument},\n" for argument in arguments)
        call = f"    >>> result = {equation.target.name}(\n{rows}    ... )"
    return ["", "Check value:", call, '    >>> f"{result:.6g}"', f"    '{case.result:.6g}'"]


def _iter_body_lines(equation: Equation, printer: _PythonPrinter) -> Iterator[str]:
    np, target, inputs = printer.np, equation.target.name, [variable.name for variable in equation.inputs]
    for name in inputs:
        if name not in equation.categories:
            yield f"    {name} = {np}.asarray({name}, {np}.float64)"
    yield f'    with {np}.errstate(all="ignore"):'
    for term in list_used_terms(equation):
        yield _format_assignment(term.variable.name, term.expression, printer)
    for bound in equation.validity:
        value = printer.format_node(bound.expression)
        if bound.label:
            yield f"        _check_condition(\n            {_format_string(bound.label, ' ' * 12)},"
            yield _wrap_statement("", value, "", indent=12) + ",\n        )"
        else:
            label = _quote("".join(to_text(bound.expression).split()))  # No space, at which wrapping could split it.
            limits = [repr(float(limit)).replace("inf", f"{np}.inf") for limit in (bound.low, bound.high)]
            yield _wrap_statement("_check_range(", ", ".join([label, value, *limits]), ")")
    yield _format_assignment(target, equation.expression, printer)
    yield _wrap_statement("return _shaped(", ", ".join([target, *inputs]), ")", indent=4)


def _format_assignment(name: str, expression: Expr, printer: _PythonPrinter) -> str:
    prefix, suffix = ("", "") if collect_names(expression) else (f"{printer.np}.float64(", ")")
    return _wrap_statement(f"{name} = {prefix}", printer.format_node(expression), suffix)


def _wrap_statement(prefix: str, content: str, suffix: str, indent: int = 8) -> str:
    """Return the statement on one line if it fits, or else with `content` wrapped inside parentheses."""
    margin = " " * indent
    if len(line := margin + prefix + content + suffix) <= _LINE_WIDTH:
        return line
    lines = textwrap.wrap(content, _LINE_WIDTH - indent - 4, break_long_words=False, break_on_hyphens=False)
    return f"\n{margin}    ".join([margin + prefix + ("" if suffix else "("), *lines]) + f"\n{margin})"


def _format_string(text: str, margin: str) -> str:
    """Return a string literal. A long one is split into adjacent literals, each on a line that starts with `margin`."""
    pieces = [""]
    for character in text:
        if len(repr(pieces[-1] + character)) > _LINE_WIDTH // 2:
            pieces.append("")
        pieces[-1] += character
    return f"\n{margin}".join(map(_quote, pieces))


def _quote(text: str) -> str:
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


FORMAT = Format(to_python, "py")

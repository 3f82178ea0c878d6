"""The base class of the code generators: identifiers, statement order, branches, line wrapping, header comment."""

import math
import re
import textwrap
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, groupby, repeat
from types import MappingProxyType

from anyascii import anyascii

from eqgen.export import descriptions
from eqgen.export.check_case import find_check_case
from eqgen.expressions import Bound, Call, Equation, Expr, Lookup, Number, Variable, call, collect_names, evaluate
from eqgen.expressions.ast.conditions import build_exclusive_branches, is_condition
from eqgen.expressions.ast.names import collapse_whitespace
from eqgen.expressions.notes import format_definitions_with_units
from eqgen.expressions.text.printer import Fragment, Precedence, Printer, format_float
from eqgen.expressions.transforms.subexpressions import extract_piecewise_terms, is_piecewise, split_long_expressions

_MAX_NAME_LENGTH, _MAX_TOKEN_LENGTH, _MAX_LITERAL_LENGTH = 32, 40, 24
_MAX_DECLARED_NAMES, _MAX_INDENT_DEPTH = 30, 6
_COMMENT_WIDTH, _MAX_COMMENT_DEFINITIONS = 96, 30
# Inside string literals, placeholders replace the characters at which a line may be wrapped.
_MASK, _UNMASK = str.maketrans(" ()", "\0\1\2"), str.maketrans("\0\1\2", " ()")
# Matches between two characters that would close or open a comment, form a trigraph or start an HTML tag.
_UNSAFE_IN_COMMENT = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)|(?<=<)(?=[A-Za-z/!?])")


class CodeGenerator(Printer):
    """Generates one function. A subclass sets the class attributes, and implements the two abstract methods."""

    reserved_names: frozenset[str]  # Keywords, and the names that the generated code uses.
    ignores_case = False
    helpers: Mapping[str, str] = MappingProxyType({})  # Source by function name. One may call those listed after it.

    nan: str
    infinity: str
    pi = None
    assignment = "{} = {};"
    if_, else_if, else_, end_if = "if ({}) {{", "}} else if ({}) {{", "} else {", "}"
    level_comparison = "{} == {}"

    line_width = 100
    indent = "    "
    continuation = ""

    def __init__(self, equation: Equation) -> None:
        equation.validate()
        self.equation = equation = equation.with_conditions_as_bounds()
        self.function_name = get_function_name(equation)
        self.steps = split_long_expressions(extract_piecewise_terms(equation))
        self.identifiers = self._choose_identifiers()
        self.inputs = [self.identifiers[variable.name] for variable in equation.inputs]
        self.categorical_inputs = [self.identifiers[name] for name in equation.categories]
        self.numeric_inputs = [name for name in self.inputs if name not in self.categorical_inputs]
        self.terms = [self.identifiers[term.variable.name] for term in self.steps.terms]
        self.result = self.identifiers[equation.target.name]
        self.lines: list[str] = []
        self._depth = 1
        self._pending_terms = {term.variable.name: term.expression for term in self.steps.terms}

    @abstractmethod
    def generate_source(self) -> str:
        """Return the whole file."""

    @abstractmethod
    def format_string(self, text: str) -> str:
        """Return an ASCII literal for `text`, usually built with `split_string_literal`."""

    def emit(self, statement: str) -> None:
        self.lines += self.wrap_statement(statement, self._depth)

    def emit_result(self) -> None:
        """Append the statements that compute the terms and the result."""
        if not any(is_piecewise(term.expression) for term in self.steps.definitions):
            for term in self.steps.terms:
                self.format_symbol(term.variable.name)
        self.emit_assignment(self.result, self.steps.expression)

    def emit_assignment(self, name: str, node: Expr) -> None:
        if isinstance(node, Lookup):
            category = self.format_symbol(node.name)
            branches = [
                (self.level_comparison.format(category, self.format_string(level)), Number(constant))
                for level, constant in node.constants
            ]
            self.emit_branches(name, branches, Number(math.nan))
        elif isinstance(node, Call) and node.operator == "if":
            pairs, default = self.list_branches(node)
            self.emit_branches(name, [(self.format_node(condition), value) for condition, value in pairs], default)
        else:
            self.emit(self.assignment.format(name, self.format_node(node)))

    def emit_branches(self, name: str, branches: Sequence[tuple[str, Expr]], default: Expr) -> None:
        """Append an if-else chain that assigns to `name`. `branches` pairs each condition's code with its value."""
        keywords = chain([self.if_], repeat(self.else_if))
        for head, value in [*((next(keywords).format(code), value) for code, value in branches), (self.else_, default)]:
            self.emit(head)
            pending_terms = dict(self._pending_terms)
            self._depth += 1
            self.emit_assignment(name, value)
            self._depth -= 1
            self._pending_terms = pending_terms
        self.emit(self.end_if)

    def list_branches(self, node: Call) -> tuple[Sequence[tuple[Expr, Expr]], Expr]:
        """Return the conditions and values of an `if`, and its value where no condition holds."""
        return build_exclusive_branches(node), Number(math.nan)

    def iter_range_checks(self) -> Iterator[tuple[Bound, str]]:
        """Yield each bound with the code of the condition that it is met."""
        for bound, step in zip(self.equation.validity, self.steps.validity, strict=True):
            low, high = call(">=", step.expression, Number(step.low)), call("<=", step.expression, Number(step.high))
            inside = low if math.isinf(step.high) else high if math.isinf(step.low) else call("and", low, high)
            yield bound, self.format_node(inside)

    def format_symbol(self, name: str) -> str:
        # A term is assigned at its first use: outside its branch it may be undefined, and trap.
        if name in self._pending_terms:
            self.emit_assignment(self.identifiers[name], self._pending_terms.pop(name))
        return self.identifiers[name]

    def format_operation(self, node: Call) -> Fragment:
        # Compilers reject constants such as 1/0, exp(-1e9) and (-2)^2.0.
        if not collect_names(node) and not is_condition(node):
            value = float(evaluate(node, {}))
            if not 0 < abs(value) < math.inf or (node.operator == "^" and evaluate(node.operands[0], {}) < 0):
                return self.format_fragment(Number(value))
        return super().format_operation(node)

    def format_constant(self, value: float) -> Fragment:
        if math.isfinite(value):
            return super().format_constant(value)
        return self.infinity if value > 0 else self.nan, Precedence.ATOM

    def format_number(self, value: float) -> str:
        return repr(float(value))

    def format_branches(self, node: Call) -> Fragment:
        raise AssertionError("An `if` must be written by emit_assignment.")

    def format_lookup(self, node: Lookup) -> Fragment:
        raise AssertionError("A lookup must be written by emit_assignment.")

    def format_call(self, *arguments: str) -> str:
        return f"{self.function_name}({', '.join(arguments)})"

    def wrap_statement(self, statement: str, depth: int = 0) -> list[str]:
        margin = self.indent * min(depth, _MAX_INDENT_DEPTH)
        lines = [margin]
        for word in re.findall(r"[^ ]+ *", statement):
            for token in re.findall(r"[^()]*[()] *|[^()]+", word) if len(word) > _MAX_TOKEN_LENGTH else [word]:
                if lines[-1].strip() and len(lines[-1] + token.rstrip()) > self.line_width:
                    lines.append(margin + self.indent * 2)
                lines[-1] += token
        return self.mark_continuations([line.rstrip().translate(_UNMASK) for line in lines])

    def mark_continuations(self, lines: list[str]) -> list[str]:
        return [*(line + self.continuation for line in lines[:-1]), lines[-1]]

    def format_declarations(self, template: str, names: Sequence[str]) -> list[str]:
        batches = batched(names, _MAX_DECLARED_NAMES, strict=False)
        return [line for batch in batches for line in self.wrap_statement(template.format(", ".join(batch)), 1)]

    def format_helpers(self) -> list[str]:
        """Return the lines of the helpers that the emitted code calls, each helper after an empty line."""
        code, lines = "\n".join(self.lines), []
        for name, helper in self.helpers.items():
            if f"{name}(" in code:
                code += helper
                lines += ["", *helper.strip("\n").splitlines()]
        return lines

    def format_header(self, prefix: str, usage: str, format_example: Callable[..., str]) -> list[str]:
        """Return the comment lines, each after `prefix`: `usage`, formula, units, range and a check value.

        `format_example` returns the code of a call, from a literal for each input.
        """
        equation = self.equation
        formula = format_definitions_with_units(equation)
        limits = [*(bound.text for bound in equation.validity), *descriptions.describe_manual_checks(equation)]
        sections = {
            "CAUTION": list(equation.cautions),
            "Formula": formula if len(formula) <= _MAX_COMMENT_DEFINITIONS else ["As in the code below."],
            "Units, which are not converted": list(map(self._describe_variable, (equation.target, *equation.inputs))),
            "Range of validity": limits or ["Not stated."],
            "Notes": descriptions.list_export_notes(equation),
        }
        if case := find_check_case(equation):
            example = format_example(*map(self._format_comment_literal, case.inputs.values()))
            sections["Check value"] = [example, f"gives {format_float(float(f'{case.result:.10g}'))}"]
        lines = _wrap_comment(f"{self.function_name}: an equation for {equation.target.name}, written by eqgen.", "")
        lines += ["", *_wrap_comment(usage, ""), *descriptions.format_sections(sections, _wrap_comment)]
        return [f"{prefix} {line}".rstrip() for line in lines]

    def _format_comment_literal(self, value: float | str) -> str:
        return self.format_string(value).translate(_UNMASK) if isinstance(value, str) else self.format_number(value)

    def _describe_variable(self, variable: Variable) -> str:
        name = self.identifiers[variable.name]
        label = name if name == variable.name else f"{name} ({variable.name} in the formula)"
        return f"{label}: {descriptions.describe_values(self.equation, variable, self._format_comment_literal)}"

    def _choose_identifiers(self) -> dict[str, str]:
        """Return a valid and distinct identifier for each variable's name. Inputs take precedence."""
        fold_case: Callable[[str], str] = str.lower if self.ignores_case else str
        used_names = set(map(fold_case, [*self.reserved_names, *self.helpers, self.function_name]))
        identifiers = {variable.name: "" for variable in (*self.equation.inputs, *self.steps.variables)}
        for name in identifiers:
            identifier = name[:_MAX_NAME_LENGTH]
            while fold_case(identifier) in used_names or (identifier != name and identifier in identifiers):
                identifier += "_"
            used_names.add(fold_case(identifier))
            identifiers[name] = identifier
        return identifiers


def get_function_name(equation: Equation) -> str:
    """Return "predict_TARGET". The bare symbol may be a library function (y1, gamma) or a cell address (fc1)."""
    return f"predict_{equation.target.name[:_MAX_NAME_LENGTH].rstrip('_')}"


def split_string_literal(code_units: Iterable[int], quote: str, escape: Callable[[int], str]) -> list[str]:
    """Return short quoted runs of safe ASCII characters, with `escape(unit)` for each other code unit."""
    pieces = []
    for is_safe, run in groupby(code_units, lambda unit: 32 <= unit < 127 and chr(unit) not in "\"'\\?<&!"):
        if is_safe:
            chunks = batched(run, _MAX_LITERAL_LENGTH, strict=False)
            pieces += [quote + bytes(chunk).decode().translate(_MASK) + quote for chunk in chunks]
        else:
            pieces += map(escape, run)
    return pieces or [quote * 2]


def encode_utf16_units(text: str) -> list[int]:
    return list(map(int.from_bytes, batched(text.encode("utf-16-be", errors="replace"), 2, strict=True)))


def _wrap_comment(text: str, margin: str = "    ") -> list[str]:
    """Return `text` as short ASCII lines that cannot end the comment or extend it."""
    text = _UNSAFE_IN_COMMENT.sub(" ", collapse_whitespace(anyascii(text)))
    lines = textwrap.wrap(
        text, _COMMENT_WIDTH, initial_indent=margin, subsequent_indent=margin * 2, break_on_hyphens=False
    )
    return [line + " ." if line.endswith(("\\", " _")) else line for line in lines]  # Either continues the line.

"""Generates a JavaScript function for a browser or Node.js."""

from types import MappingProxyType

from eqgen.export.code_generator import CodeGenerator, encode_utf16_units, split_string_literal
from eqgen.export.formats import Format
from eqgen.expressions import Equation
from eqgen.expressions.ast.nodes import FUNCTIONS

_RESERVED = """
arguments await break case catch class const continue debugger default delete do else enum eval export extends false
finally for function if implements import in instanceof interface let new null package private protected public return
static super switch this throw true try typeof undefined var void while with yield Math NaN Infinity TypeError outside
"""
_USAGE = (
    "Takes an object with a number for each input, or text for a category. Returns { value, outside }, where outside "
    "lists the limits of the range of validity that the inputs break. "
    "The value is NaN where the formula is undefined, or a level is unknown."
)


def to_javascript_function(equation: Equation) -> str:
    """Return a self-contained function expression, safe inside a <script>, that behaves as `_USAGE` says."""
    return _JavaScriptGenerator(equation).generate_function()


class _JavaScriptGenerator(CodeGenerator):
    reserved_names = frozenset(_RESERVED.split())
    functions = MappingProxyType(
        {name: f"Math.{name}({{}})" for name in (*FUNCTIONS, "min", "max")}
        | {"ln": "Math.log({})", "^": "Math.pow({}, {})"}
    )
    signs = MappingProxyType({"*": " * ", "/": " / ", "==": " === ", "and": " && ", "or": " || "})
    nan, infinity = "NaN", "Infinity"
    level_comparison = "{} === {}"
    indent = "  "

    def format_number(self, value: float) -> str:
        return super().format_number(value).removesuffix(".0")

    def format_string(self, text: str) -> str:
        pieces = split_string_literal(encode_utf16_units(text), '"', lambda unit: f'"\\u{unit:04x}"')
        return "".join(pieces).replace('""', "") if text else '""'

    def generate_function(self) -> str:
        if self.numeric_inputs:
            self.emit(f'if ([{", ".join(self.numeric_inputs)}].some((input) => typeof input !== "number")) {{')
            self.lines += [f'    throw new TypeError("{self.function_name} needs a number for each quantity.");', "  }"]
        self.lines += self.format_declarations("let {};", [*self.terms, self.result])
        self.emit_result()
        self.emit("const outside = [];")
        for bound, inside in self.iter_range_checks():
            # A "<" before "=" cannot start a tag.
            label = self.format_string(bound.text).replace("\\u003c=", "<=")
            self.emit(f"if (!({inside})) outside.push({label});")
        self.emit(f"return {{ value: {self.result}, outside }};")
        keys = [variable.name for variable in self.equation.inputs]
        parameters = (key if key == name else f"{key}: {name}" for key, name in zip(keys, self.inputs, strict=True))
        signature = self.wrap_statement(f"function {self.function_name}({{ {', '.join(parameters)} }}) {{")
        return "\n".join([*signature, *self.lines, "}"])

    def generate_source(self) -> str:
        header = self.format_header(" *", _USAGE, self._format_example)
        export = f'if (typeof module === "object") module.exports = {{ {self.function_name} }};'
        return "\n".join(["/**", *header, " */", self.generate_function(), "", export, ""])

    def _format_example(self, *literals: str) -> str:
        pairs = (f"{variable.name}: {value}" for variable, value in zip(self.equation.inputs, literals, strict=True))
        return f"{self.function_name}({{ {', '.join(pairs)} }}).value"


FORMAT = Format(lambda equation: _JavaScriptGenerator(equation).generate_source(), "js")

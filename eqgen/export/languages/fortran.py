"""Generates a Fortran 2003 module that is valid in free form and in the fixed form of finite-element codes."""

from types import MappingProxyType

from eqgen.export.code_generator import CodeGenerator, split_string_literal
from eqgen.export.formats import Format
from eqgen.expressions import Call, Number
from eqgen.expressions.text.printer import Fragment, Precedence

_RESERVED = "sqrt exp log log10 abs sin cos tan asin acos atan tanh char outside"  # Fortran has no reserved keywords.
_USAGE = (
    "Takes scalars or arrays in double precision. The last two arguments receive the result, and whether the inputs "
    "are outside the range of validity. The result is NaN where the formula is undefined, or a level is unknown. "
    "Text is UTF-8. This file compiles in free form and in fixed form."
)
_MIN_MAX_HELPER = """
pure double precision function eq_{0}(x, y)
  double precision, intent(in) :: x, y
  eq_{0} = merge(x, y, x {1} y .or. x /= x)
end function
"""
_IEEE_HELPER = """
pure double precision function eq_{0}()
  use, intrinsic :: ieee_arithmetic
  eq_{0} = ieee_value(1d0, ieee_{1})
end function
"""
_MARGIN = " " * 6
_LAST_COLUMN = 72


class _FortranGenerator(CodeGenerator):
    reserved_names = frozenset(_RESERVED.split())
    ignores_case = True
    functions = MappingProxyType({"ln": "log({})", "min": "eq_min({}, {})", "max": "eq_max({}, {})"})
    signs = MappingProxyType({"*": " * ", "/": " / ", "^": "**", "and": " .and. ", "or": " .or. "})
    helpers = MappingProxyType(
        {
            "eq_min": _MIN_MAX_HELPER.format("min", "<"),
            "eq_max": _MIN_MAX_HELPER.format("max", ">"),
            "eq_nan": _IEEE_HELPER.format("nan", "quiet_nan"),
            "eq_infinity": _IEEE_HELPER.format("infinity", "positive_inf"),
        }
    )
    nan, infinity = "eq_nan()", "eq_infinity()"
    assignment = "{} = {}"
    if_, else_if, else_, end_if = "if ({}) then", "else if ({}) then", "else", "end if"
    line_width = _LAST_COLUMN - len(_MARGIN)
    indent = "  "

    def format_number(self, value: float) -> str:
        digits, _, exponent = super().format_number(value).partition("e")
        return f"{digits}d{int(exponent or 0)}"

    def format_infix(self, node: Call) -> Fragment:
        # The standard allows a negative base only with an integer exponent.
        match node.operator, node.operands:
            case "^", (base, Number(value)) if value in range(-100, 101):
                exponent = f"{value:.0f}" if value > 0 else f"({value:.0f})"
                return f"{self.format_node(base, Precedence.ATOM)}**{exponent}", Precedence.POWER
        return super().format_infix(node)

    def format_string(self, text: str) -> str:
        return " // ".join(split_string_literal(text.encode(errors="replace"), '"', "char({})".format))

    def mark_continuations(self, lines: list[str]) -> list[str]:
        """Add an & after column 72 for free form, and one in column 6 for fixed form."""
        lines = [_MARGIN + lines[0], *(f"{'&':>6}{line}" for line in lines[1:])]
        return [*(line.ljust(_LAST_COLUMN) + "&" for line in lines[:-1]), lines[-1]]

    def generate_source(self) -> str:
        self.emit_result()
        self.emit("outside = .false.")
        for _, inside in self.iter_range_checks():
            self.emit(f"outside = outside .or. .not. ({inside})")
        name, outputs = self.function_name, [self.result, "outside"]
        lines = [
            *self.format_header("!", _USAGE, lambda *args: f"call {self.format_call(*args, *outputs)}"),
            "",
            *(_MARGIN + line for line in (f"module {name}_module", "implicit none", "private", f"public {name}")),
            *("", _MARGIN + "contains", ""),
            *self.wrap_statement(f"elemental subroutine {self.format_call(*self.inputs, *outputs)}"),
            *self.format_declarations("double precision, intent(in) :: {}", self.numeric_inputs),
            *self.format_declarations("character(len=*), intent(in) :: {}", self.categorical_inputs),
            *self.format_declarations("double precision, intent(out) :: {}", [self.result]),
            *self.format_declarations("logical, intent(out) :: {}", ["outside"]),
            *self.format_declarations("double precision :: {}", self.terms),
            *("", *self.lines),
            *(line and _MARGIN + line for line in ("end subroutine", *self.format_helpers(), "", "end module", "")),
        ]
        return "\n".join(lines)


FORMAT = Format(lambda equation: _FortranGenerator(equation).generate_source(), "f90")

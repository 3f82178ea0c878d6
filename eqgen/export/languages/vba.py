"""Generates a VBA worksheet function, which LibreOffice Basic also runs."""

import math
from collections.abc import Sequence
from itertools import batched
from types import MappingProxyType

from eqgen.core.errors import InputError
from eqgen.export.code_generator import CodeGenerator, encode_utf16_units, split_string_literal
from eqgen.export.formats import Format
from eqgen.expressions import Call, Expr
from eqgen.expressions.ast.conditions import normalize_condition, split_branches

_MAX_PARAMETER_COUNT = 60
_MAX_INPUT_COUNT = 254  # A cell formula passes at most 255 arguments, and the last is `extrapolate`.
_MAX_CONTINUATION_COUNT = 24
_MAX_LINE_LENGTH = 1023
_RESERVED = """
Abs Access AddressOf Alias And Any Append Array As Atn Attribute Base Binary Boolean ByRef Byte ByVal Call Case CBool
CByte CCur CDate CDbl CDec CDecl ChrW CInt Circle ClassModule CLng CLngLng CLngPtr Close Compare Compatible Const Cos
CSng CStr Currency CVar CVErr Date Debug Decimal Declare DefBool DefByte DefCur DefDate DefDbl DefDec DefErr DefInt
DefLng DefLngLng DefLngPtr DefObj DefSng DefStr DefVar Dim Do DoEvents Double Each Else ElseIf Empty End EndIf Enum Eqv
Erase Err Error Event Exit Exp Explicit False Fix For Friend Function Get Global GoSub GoTo If Imp Implements In Input
InputB Int Integer Is IsError LBound Len LenB Let Lib Like Line LineInput Local Lock Log Long LongLong LongPtr Loop
LPrint LSet Me Mod Name New Next Not Nothing Null Object On Open Option Optional Or Output ParamArray Preserve Print
Private Property PSet PtrSafe Public Put RaiseEvent Random Read ReDim Rem Resume Return RSet Scale Seek Select Set Sgn
Shared Sin Single Spc Sqr Static Step Stop String Sub System Tab Tan Text Then To True Type TypeOf UBound Unlock Until
Variant VBASupport Wend While With WithEvents Write Xor eq_arguments extrapolate failed
"""
_USAGE = (
    "In Excel, press Alt+F11 and choose File > Import File; the function then works in any cell. Outside the range of "
    "validity it gives #N/A, unless a further, last argument is TRUE. "
    "It gives #NUM! where an input is blank, a level is unknown or the formula is undefined."
)
_HELPERS = {
    "eq_number": (
        "ByVal x As Variant",
        "If IsError(x) Then Err.Raise 13",
        'If CStr(x) = "" Then Err.Raise 13',
        "eq_number = CDbl(x)",
    ),
    "eq_undefined": ("", "Err.Raise 5"),
    "eq_min": ("ByVal x As Double, ByVal y As Double", "If x < y Then eq_min = x Else eq_min = y"),
    "eq_max": ("ByVal x As Double, ByVal y As Double", "If x > y Then eq_max = x Else eq_max = y"),
    "eq_log10": ("ByVal x As Double", "eq_log10 = Log(x) / Log(10.0)"),
    "eq_asin": ("ByVal x As Double", "eq_asin = 2.0 * Atn(x / (1.0 + Sqr((1.0 - x) * (1.0 + x))))"),
    "eq_acos": (
        "ByVal x As Double",
        "If x = -1.0 Then eq_acos = 4.0 * Atn(1.0) Else eq_acos = 2.0 * Atn(Sqr((1.0 - x) / (1.0 + x)))",
    ),
    "eq_tanh": (
        "ByVal x As Double",
        "If Abs(x) > 20.0 Then",
        "    eq_tanh = Sgn(x)",
        "ElseIf Abs(x) < 0.001 Then",
        "    eq_tanh = x - x ^ 3 / 3.0 + 2.0 * x ^ 5 / 15.0",
        "Else",
        "    eq_tanh = (Exp(x) - Exp(-x)) / (Exp(x) + Exp(-x))",
        "End If",
    ),
}


def _format_helper(name: str, parameters: str, *body: str) -> str:
    return "\n    ".join([f"Private Function {name}({parameters}) As Double", *body]) + "\nEnd Function"


class _VbaGenerator(CodeGenerator):
    reserved_names = frozenset(_RESERVED.split())
    ignores_case = True
    functions = MappingProxyType(
        {name: f"{name.capitalize()}({{}})" for name in ("exp", "abs", "sin", "cos", "tan")}
        | {name: f"eq_{name}({{}})" for name in ("log10", "asin", "acos", "tanh")}
        | {"sqrt": "Sqr({})", "ln": "Log({})", "atan": "Atn({})", "min": "eq_min({}, {})", "max": "eq_max({}, {})"}
    )
    # Without a space before it, 64-bit VBA takes ^ for a type-declaration character.
    signs = MappingProxyType({"*": " * ", "/": " / ", "^": " ^ ", "==": " = ", "and": " And ", "or": " Or "})
    minus_before_power = True
    helpers = MappingProxyType({name: _format_helper(name, *parts) for name, parts in _HELPERS.items()})
    nan = infinity = "eq_undefined()"
    assignment = "{} = {}"
    if_, else_if, else_, end_if = "If {} Then", "ElseIf {} Then", "Else", "End If"
    level_comparison = "CStr({}) = {}"
    continuation = " _"

    def list_branches(self, node: Call) -> tuple[Sequence[tuple[Expr, Expr]], Expr]:
        pairs, default = split_branches(node)  # Basic raises an error instead of producing NaN.
        return [(normalize_condition(condition), value) for condition, value in pairs], default

    def format_string(self, text: str) -> str:
        pieces = split_string_literal(
            encode_utf16_units(text), '"', lambda unit: '"\\"' if unit == ord("\\") else f"ChrW({unit})"
        )
        return " & ".join(pieces)

    def mark_continuations(self, lines: list[str]) -> list[str]:
        """Join adjacent lines where the statement would exceed the limit on line continuations."""
        batches = batched(lines, math.ceil(len(lines) / (_MAX_CONTINUATION_COUNT + 1)), strict=False)
        joined_lines = super().mark_continuations(
            [" ".join([first, *map(str.lstrip, rest)]) for first, *rest in batches]
        )
        if max(map(len, joined_lines)) > _MAX_LINE_LENGTH:
            raise InputError(
                f"VBA limits a statement to {_MAX_CONTINUATION_COUNT + 1} lines of {_MAX_LINE_LENGTH} characters, and "
                f"this one does not fit: {lines[0].strip()} ... "
                "Shorten that condition or category level, or export to another language."
            )
        return joined_lines

    def bind_inputs(self) -> list[str]:
        """Return the parameter list. Beyond VBA's limit it is a ParamArray, which added statements unpack."""
        input_count = len(self.inputs)
        if input_count > _MAX_INPUT_COUNT:
            raise InputError(
                f"The equation has {input_count} inputs, but a VBA worksheet function takes at most "
                f"{_MAX_INPUT_COUNT}. Export it to excel, which has a cell for each input."
            )
        parameters = [*(f"ByVal {name} As Variant" for name in self.inputs), "Optional extrapolate As Boolean = False"]
        if len(parameters) <= _MAX_PARAMETER_COUNT:
            return parameters
        self.lines += self.format_declarations("Dim {}", [f"{name} As Variant" for name in self.inputs])
        self.emit("Dim extrapolate As Boolean")
        self.emit(f"If UBound(eq_arguments) > {input_count} Then GoTo failed")  # Too few raise a subscript error.
        self.emit(f"If UBound(eq_arguments) = {input_count} Then extrapolate = eq_arguments({input_count})")
        for index, name in enumerate(self.inputs):
            self.emit(f"{name} = eq_arguments({index})")
        return ["ParamArray eq_arguments() As Variant"]

    def generate_source(self) -> str:
        self.emit("On Error GoTo failed")
        parameters = self.bind_inputs()
        for name in self.numeric_inputs:
            self.emit(f"{name} = eq_number({name})")
        self.emit_result()
        self.emit(f"{self.function_name} = {self.result}")
        self.emit("If extrapolate Then Exit Function")
        for _, inside in self.iter_range_checks():
            self.emit(f"If Not ({inside}) Then {self.function_name} = CVErr(2042)")
        lines = [
            *self.format_header("'", _USAGE, lambda *args: f"={self.format_call(*args)}"),
            *("", "Option Explicit", ""),
            *self.wrap_statement(f"Public Function {self.format_call(*parameters)} As Variant"),
            *self.format_declarations("Dim {}", [f"{name} As Double" for name in (*self.terms, self.result)]),
            *("", *self.lines, "    Exit Function", "failed:", f"    {self.function_name} = CVErr(2036)"),
            *("End Function", *self.format_helpers(), ""),
        ]
        return "\r\n".join(lines)  # The editor imports no other line ending.


FORMAT = Format(lambda equation: _VbaGenerator(equation).generate_source(), "bas", ("basic",))

"""Generates an element-wise function file for MATLAB and Octave."""

from collections.abc import Sequence
from types import MappingProxyType

from eqgen.export.code_generator import CodeGenerator, get_function_name, split_string_literal
from eqgen.export.formats import Format
from eqgen.expressions import Call, Expr, Number
from eqgen.expressions.text.printer import Fragment, format_float

_RESERVED = """
arguments break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments
endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch
endwhile enumeration events for function global if methods default parfor persistent properties return spmd switch try
until unwind_protect unwind_protect_cleanup while sqrt exp log log10 abs sin cos tan asin acos atan tanh NaN Inf double
false size any nargin nargout varargin varargout warning char uint8 native2unicode strcmp outside
"""
_USAGE = (
    "Takes scalars or arrays, and a category as text or a cell array of text. The second output tells which elements "
    "are outside the range of validity; if it is not asked for, the function warns instead. "
    "The result is NaN where the formula has no real value, or a level is unknown."
)
_POWER_HELPER = """
function z = eq_power(x, y)
    % x.^y, but NaN where that would be complex.
    z = abs(x).^y .* (1 - 2 * ((x < 0 | 1 ./ x < 0) & mod(y, 2) == 1));
    z(x < 0 & isfinite(x) & y ~= round(y)) = NaN;
end
"""
_DOMAIN_HELPER = """
function x = eq_within(x, low, high)
    % NaN where the calling function would turn complex.
    x(x < low | x > high) = NaN;
end
"""
_MIN_MAX_HELPER = """
function z = eq_{0}(x, y)
    % Unlike {0}, this does not hide a NaN.
    z = {0}(x, y);
    z(isnan(x) | isnan(y)) = NaN;
end
"""
_CASES_HELPER = """
function z = eq_cases(varargin)
    % Pairs of a condition and a value. NaN where no condition holds.
    z = NaN;
    for k = 1:2:nargin
        blank = ones(size(z + varargin{k} + varargin{k + 1}));
        taken = varargin{k} & blank;
        value = varargin{k + 1} .* blank;
        z = z .* blank;
        z(taken) = value(taken);
    end
end
"""


class _MatlabGenerator(CodeGenerator):
    reserved_names = frozenset(_RESERVED.split())
    functions = MappingProxyType(
        {"^": "eq_power({}, {})", "ln": "log(eq_within({}, 0, Inf))", "min": "eq_min({}, {})", "max": "eq_max({}, {})"}
        | {name: name + "(eq_within({}, 0, Inf))" for name in ("sqrt", "log10")}
        | {name: name + "(eq_within({}, -1, 1))" for name in ("asin", "acos")}
    )
    signs = MappingProxyType({"*": " .* ", "/": " ./ ", "^": ".^", "and": " & ", "or": " | "})
    helpers = MappingProxyType(
        {
            "eq_power": _POWER_HELPER,
            "eq_within": _DOMAIN_HELPER,
            "eq_min": _MIN_MAX_HELPER.format("min"),
            "eq_max": _MIN_MAX_HELPER.format("max"),
            "eq_cases": _CASES_HELPER,
        }
    )
    nan, infinity = "NaN", "Inf"
    level_comparison = "strcmp({}, {})"
    continuation = " ..."

    def format_number(self, value: float) -> str:
        return format_float(value)

    def format_operation(self, node: Call) -> Fragment:
        match node.operator, node.operands:
            case "^", (_, Number(value)) if value in range(1, 10):
                return self.format_infix(node)
        return super().format_operation(node)

    def emit_branches(self, name: str, branches: Sequence[tuple[str, Expr]], default: Expr) -> None:
        pairs = ", ".join(f"{condition}, {self.format_node(value)}" for condition, value in branches)
        self.emit(f"{name} = eq_cases({pairs});")

    def format_string(self, text: str) -> str:
        if not text.isascii():  # MATLAB holds text as UTF-16, and Octave as UTF-8.
            return f"native2unicode(uint8([{', '.join(map(str, text.encode(errors='replace')))}]), 'UTF-8')"
        pieces = split_string_literal(text.encode(), "'", "char({})".format)
        return pieces[0] if len(pieces) == 1 else f"[{', '.join(pieces)}]"

    def generate_source(self) -> str:
        for name in self.numeric_inputs:
            self.emit(f"{name} = double({name});")
        self.emit_result()
        self.emit(f"outside = false(size({self.result}));")
        for _, inside in self.iter_range_checks():
            self.emit(f"outside = outside | ~({inside});")
        warning = f"An input is outside the range of validity. See help {self.function_name}."
        lines = [
            *self.wrap_statement(f"function [{self.result}, outside] = {self.format_call(*self.inputs)}"),
            *self.format_header("%", _USAGE, self.format_call),
            *("", *self.lines),
            "    if nargout < 2 && any(outside(:))",
            f"        warning('eqgen:range', '{warning}');",
            "    end",
            *("end", *self.format_helpers(), ""),
        ]
        return "\n".join(lines)


FORMAT = Format(lambda equation: _MatlabGenerator(equation).generate_source(), "m", ("octave",), get_function_name)

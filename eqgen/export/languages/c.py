"""Generates a C99 function, which also compiles as C++."""

from types import MappingProxyType

from eqgen.export.code_generator import CodeGenerator, split_string_literal
from eqgen.export.formats import Format

_RESERVED = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const consteval
constexpr constinit const_cast continue decltype default delete do double dynamic_cast else enum explicit export extern
false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
private protected public register requires restrict return short signed sizeof static static_assert static_cast struct
switch template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
volatile wchar_t while xor xor_eq linux unix i386 errno NULL NAN INFINITY HUGE HUGE_VAL DOMAIN SING OVERFLOW UNDERFLOW
TLOSS PLOSS MAXFLOAT FP_NAN FP_ZERO FP_NORMAL FP_INFINITE FP_SUBNORMAL M_E M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_LN2 M_LN10
M_LOG2E M_LOG10E M_SQRT2 M_SQRT1_2 M_2_SQRTPI M_El M_Ef sqrt exp log log10 fabs sin cos tan asin acos atan tanh pow
strcmp outside
"""
_USAGE = (
    "Sets *outside to 1 if the inputs are outside the range of validity, and otherwise to 0. "
    "The result is NaN where the formula is undefined, or a level is unknown. Text is UTF-8."
)
# Unlike fmin and fmax, these propagate NaN.
_MIN_MAX_HELPER = "static double eq_{}(double x, double y) {{ return x {} y || x != x ? x : y; }}"


class _CGenerator(CodeGenerator):
    reserved_names = frozenset(_RESERVED.split())
    functions = MappingProxyType(
        {"^": "pow({}, {})", "ln": "log({})", "abs": "fabs({})", "min": "eq_min({}, {})", "max": "eq_max({}, {})"}
    )
    signs = MappingProxyType({"*": " * ", "/": " / ", "and": " && ", "or": " || "})
    helpers = MappingProxyType(
        {"eq_min": _MIN_MAX_HELPER.format("min", "<"), "eq_max": _MIN_MAX_HELPER.format("max", ">")}
    )
    nan, infinity = "(double)NAN", "HUGE_VAL"
    level_comparison = "strcmp({}, {}) == 0"

    def format_string(self, text: str) -> str:
        return " ".join(split_string_literal(text.encode(errors="replace"), '"', lambda byte: f'"\\{byte:03o}"'))

    def generate_source(self) -> str:
        self.emit_result()
        self.emit("*outside = 0;")
        for _, inside in self.iter_range_checks():
            self.emit(f"if (!({inside})) *outside = 1;")
        self.emit(f"return {self.result};")
        parameters = [("double " if name in self.numeric_inputs else "const char *") + name for name in self.inputs]
        lines = [
            "#include <math.h>",
            *(["#include <string.h>"] if self.categorical_inputs else []),
            *self.format_helpers(),
            *("", "/*", *self.format_header(" *", _USAGE, lambda *args: self.format_call(*args, "&outside")), " */"),
            *self.wrap_statement(f"double {self.format_call(*parameters, 'int *outside')}"),
            "{",
            *self.format_declarations("double {};", [*self.terms, self.result]),
            *("", *self.lines, "}", ""),
        ]
        return "\n".join(lines)


FORMAT = Format(lambda equation: _CGenerator(equation).generate_source(), "c", ("c++", "cpp"))

"""Expressions and equations. Start at `equation.py`. Each of these imports only those before it:

ast, text, validity, json_files, held_out, base, notes, serialization, sympy_conversion, analysis, transforms, latex
"""

# ruff: noqa: F401
from eqgen.expressions.analysis.intervals import evaluate_interval, verify_finite_and_sign
from eqgen.expressions.analysis.monotonicity import Direction, compute_directions
from eqgen.expressions.ast.evaluation import Columns, evaluate
from eqgen.expressions.ast.names import escape_latex, to_identifier, to_latex_symbol
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    Lookup,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    substitute,
    walk,
)
from eqgen.expressions.equation import Equation
from eqgen.expressions.held_out import HeldOut, compute_fingerprint
from eqgen.expressions.json_files import dump_versioned_json, load_versioned_json
from eqgen.expressions.text.parser import parse_condition, parse_expression
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.bounds import Bound

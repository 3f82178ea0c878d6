"""Converts expression trees to and from sympy."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

import sympy
from sympy.core.symbol import Str

from eqgen.core.errors import InputError
from eqgen.expressions.ast.conditions import COMPARISONS, build_exclusive_branches
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.expressions.ast.names import to_identifier
from eqgen.expressions.ast.nodes import (
    ONE,
    Call,
    Expr,
    Lookup,
    NamedTerm,
    Number,
    Symbol,
    build_product,
    call,
    collect_names,
    get_operands,
)
from eqgen.expressions.ast.normalization import find_recurring_fraction

# sympy evaluates exact numbers in full, so 9^9^9 would not terminate. Larger numbers become floats.
_MAX_EXACT_INTEGER = 2**53
_MAX_EXACT_EXPONENT = 100

_SYMPY_CLASSES: dict[str, Any] = {
    **{"+": sympy.Add, "*": sympy.Mul, "min": sympy.Min, "max": sympy.Max, "ln": sympy.log, "abs": sympy.Abs},
    **{name: getattr(sympy, name) for name in ("exp", "sin", "cos", "tan", "asin", "acos", "atan", "tanh")},
    **{"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne},
    **{"and": sympy.And, "or": sympy.Or, "not": sympy.Not},
}
_OPERATORS = {sympy_class: operator for operator, sympy_class in _SYMPY_CLASSES.items()}
_NAN = call("/", Number(0.0), Number(0.0))


def to_sympy(
    expression: Expr, terms: Iterable[NamedTerm] = (), convert_lookup: Callable[[Lookup], sympy.Expr] | None = None
) -> sympy.Expr:
    """Return `expression` with `terms` substituted. A lookup becomes a Piecewise, unless `convert_lookup` is passed.

    Symbols have no assumptions: positive ones would let sympy delete max(0, x) and split ratios.
    A reference value becomes a float, which merges into the coefficient beside it: sqrt(30) would be a second constant.
    """
    references = collect_reference_values(terms := tuple(terms))
    converted_terms = {name: sympy.Float(x.value) if x.value != 1 else sympy.S.One for name, x in references.items()}

    def convert(node: Expr) -> sympy.Expr:
        if isinstance(node, Number):
            return _to_sympy_number(node.value)
        if isinstance(node, Symbol):
            return converted_terms[node.name] if node.name in converted_terms else sympy.Symbol(node.name)
        if isinstance(node, Lookup):
            return (convert_lookup or _to_piecewise)(node)
        if node.operator == "if":
            # Evaluation would make the last condition True, and NaN would take that branch.
            pairs = [(convert(value), convert(condition)) for condition, value in build_exclusive_branches(node)]
            return sympy.Piecewise(*pairs, evaluate=False)
        operands = node.operands
        if references and node.operator in ("^", "sqrt") and (bases := _split_references(operands[0], references)):
            # Separate powers, or sympy would divide each term of the sum in ((a + b)/d_0)^n.
            return convert(call("*", *(call(node.operator, base, *operands[1:]) for base in bases)))
        if node.operator == "/":  # One product of all factors, or sympy would expand the k*(a + b) in k*(a + b)/c.
            operands = (*get_operands(operands[0], "*"), operands[1])
        return _limit_to_float_range(_apply_operator(node.operator, list(map(convert, operands))))

    for term in terms:
        if term.variable.name not in references:
            converted_terms[term.variable.name] = convert(term.expression)
    return convert(expression)


def from_sympy(expression: sympy.Expr) -> Expr:
    """Return the tree for `expression`, with the names of its symbols converted to identifiers."""
    if not isinstance(expression, sympy.Expr):
        raise InputError(f"from_sympy needs a sympy expression, not {type(expression).__name__}. For text, use parse.")
    labels: dict[str, str] = {}
    for label in sorted(symbol.name for symbol in expression.free_symbols):
        if (first := labels.setdefault(name := to_identifier(label), label)) != label:
            raise InputError(f"The symbols {first} and {label} would both be called {name}. Rename one.")
    return _from_node(expression)


def _split_references(node: Expr, references: Collection[str]) -> list[Expr]:
    """Return the quotient of the factors of `node` that are `references`, and of the rest. [] if one is empty."""
    sides = [get_operands(side, "*") for side in (*get_operands(node, "/"), ONE)[:2]]
    constant = {x for side in sides for x in side if set() < set(collect_names(x)) <= set(references)}
    if not constant or not set(collect_names(node)).difference(references):
        return []
    return [
        call("/", *(build_product(x for x in side if (x in constant) == is_constant) for side in sides))
        for is_constant in (True, False)
    ]


def _to_sympy_number(value: float) -> sympy.Expr:
    if value == math.pi:
        return sympy.pi
    if value % 1 == 0 and abs(value) <= _MAX_EXACT_INTEGER:
        return sympy.Integer(int(value))
    fraction = find_recurring_fraction(value)
    return sympy.Rational(fraction.numerator, fraction.denominator) if fraction else sympy.Float(value)


def _to_piecewise(lookup: Lookup) -> sympy.Expr:
    category = sympy.Symbol(lookup.name)
    pairs = ((_to_sympy_number(value), sympy.Eq(category, Str(level))) for level, value in lookup.constants)
    return sympy.Piecewise(*pairs)


def _apply_operator(operator: str, operands: list[sympy.Expr]) -> sympy.Expr:
    first, last = operands[0], operands[-1]
    match operator:
        case "neg":
            return -first
        case "/":
            return sympy.Mul(*operands[:-1], last**-1)
        case "^":  # Halves and quarters are exact in binary, so x^0.5 is a true square root.
            exponent = sympy.Rational(float(last)) if last.is_Float and float(last) * 4 % 1 == 0 else last
            return first ** _convert_large_rationals(exponent)
        case "sqrt":
            return sympy.sqrt(first)
        case "exp" if first.has(sympy.log):
            return sympy.exp(_convert_large_rationals(first))
        case "exp":  # sympy takes milliseconds to find that there is nothing to evaluate.
            return sympy.exp(first, evaluate=any(term.is_number for term in sympy.Add.make_args(first)))
        case "log10":
            return sympy.log(first) / sympy.log(10)
        case "min" | "max" if any(operand is sympy.nan for operand in operands):
            return sympy.nan
        case "min" | "max":  # Evaluation tries to prove one operand the greater, which takes milliseconds.
            return _SYMPY_CLASSES[operator](*operands, evaluate=all(operand.is_Number for operand in operands))
    if operator in COMPARISONS:
        return _build_comparison(operator, sympy.Tuple(*operands))
    return _SYMPY_CLASSES[operator](*operands)


def _build_comparison(operator: str, sides: sympy.Tuple) -> sympy.Basic:
    """Expand each Piecewise in `sides` by branch. sympy's own expansion fails unless the last condition is True."""
    piecewise = next((node for node in sympy.preorder_traversal(sides) if isinstance(node, sympy.Piecewise)), None)
    if piecewise is not None:
        cases = ((condition, sides.xreplace({piecewise: value})) for value, condition in piecewise.args)
        return sympy.Or(*(sympy.And(condition, _build_comparison(operator, branch)) for condition, branch in cases))
    try:
        return sympy.false if sides.has(sympy.nan) else _SYMPY_CLASSES[operator](*sides)
    except TypeError:  # A side is never real.
        return sympy.false


def _convert_large_rationals(exponent: sympy.Expr) -> sympy.Expr:
    numbers = [number for number in exponent.atoms(sympy.Rational) if abs(number.p) > _MAX_EXACT_EXPONENT]
    return exponent.xreplace({number: sympy.Float(number, precision=53) for number in numbers})


def _limit_to_float_range(result: sympy.Expr) -> sympy.Expr:
    """Replace a constant that has no finite real value by NaN, and a large exact coefficient by a float."""
    if not isinstance(result, sympy.Expr):
        return result
    try:
        if result.is_number and not math.isfinite(float(result)):
            return sympy.nan
    except TypeError, OverflowError:
        return sympy.nan
    coefficient, factors = result.as_coeff_Mul()
    if coefficient.is_Rational and max(abs(coefficient.p), coefficient.q) > _MAX_EXACT_INTEGER:
        return sympy.Float(coefficient, precision=53) * factors
    return result


def _from_node(node: sympy.Basic) -> Expr:
    if node.is_Symbol:
        return Symbol(to_identifier(node.name))
    if node.is_Rational and node.q != 1:
        return call("/", Number(float(node.p)), Number(float(node.q)))
    if node is sympy.nan:
        return _NAN
    if node.is_Atom and node.is_number and node.is_real:
        return Number(float(node))
    if node.is_Add:
        terms = sorted(node.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        return call("+", *map(_from_node, terms))
    if node.is_Mul or _has_negative_exponent(node):
        return _from_product(node)
    if node.is_Pow:
        base = _from_node(node.base)
        return call("sqrt", base) if node.exp is sympy.S.Half else call("^", base, _from_node(node.exp))
    if isinstance(node, sympy.Piecewise):
        return _match_lookup(node) or _from_piecewise(node)
    if type(node) not in _OPERATORS:
        raise InputError(f"An equation cannot hold sympy's {type(node).__name__}. Rewrite the expression without it.")
    return Call(_OPERATORS[type(node)], tuple(map(_from_node, node.args)))


def _has_negative_exponent(factor: sympy.Basic) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative)


def _from_product(product: sympy.Expr) -> Expr:
    coefficient, factors = product.as_coeff_Mul()
    numerator, denominator = abs(coefficient).as_numer_denom()
    reciprocals, multipliers = sympy.sift(factors.as_ordered_factors(), _has_negative_exponent, binary=True)
    divisors = [denominator, *(factor.base**-factor.exp for factor in reciprocals)]
    result = build_product(map(_from_node, [numerator, *multipliers]))
    if divisors != [1]:
        result = call("/", result, build_product(map(_from_node, divisors)))
    return call("neg", result) if coefficient.is_negative else result


def _match_lookup(piecewise: sympy.Piecewise) -> Lookup | None:
    categories, constants = set(), []
    for value, condition in piecewise.args:
        sides = {type(side): side.name for side in condition.args if isinstance(side, sympy.Symbol | Str)}
        is_constant = value.is_number and not value.has(sympy.I, sympy.zoo)
        if not (is_constant and isinstance(condition, sympy.Eq) and set(sides) == {sympy.Symbol, Str}):
            return None
        categories.add(sides[sympy.Symbol])
        constants.append((sides[Str], float(value)))
    return Lookup(to_identifier(categories.pop()), tuple(constants)) if len(categories) == 1 else None


def _from_piecewise(piecewise: sympy.Piecewise) -> Expr:
    simplified = sympy.Piecewise(*piecewise.args)  # Drops the conditions that earlier branches imply.
    if not isinstance(simplified, sympy.Piecewise):
        return _from_node(simplified)
    operands: list[Expr] = []
    for value, condition in simplified.args:
        if condition is sympy.true:
            return call("if", *operands, _from_node(value))
        operands += [_from_node(condition), _from_node(value)]
    return call("if", *operands, _NAN)

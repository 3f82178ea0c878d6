"""Converts between expression trees and the canonical form."""

import math
from collections.abc import Mapping, Sequence

from eqgen.expressions import Call, Expr, Lookup, Number, Symbol, call, collect_names, evaluate, to_text
from eqgen.symbolic.canonical.simplify import simplify
from eqgen.symbolic.canonical.template import build_quotient
from eqgen.symbolic.canonical.terms import (
    CAPS,
    ONE,
    Compound,
    Factor,
    Fixed,
    Term,
    is_bracket,
    is_integer,
    make_ratio,
    make_term,
)


def canonicalize_expression(expression: Expr, names: Sequence[str]) -> Term:
    """Return a term equal to `expression` for positive inputs, or raise ValueError. `names` gives the input indices.

    The overall coefficient, those of summands, and exponents other than integers and square roots are free.
    """
    try:
        return _free_coefficient(_convert(expression, list(names)))
    except ArithmeticError as error:
        raise ValueError(f"its constants do not combine to a number ({error})") from None


class ExpressionBuilder:
    """Builds a term's expression: coefficient first, ratios together, negative powers in the denominator.

    `like_inputs` lists, for each of `arguments`, the others in the same unit. The base -1 - i is `references[i]`.
    """

    def __init__(
        self,
        arguments: Sequence[Expr],
        levels: Mapping[str, Sequence[str]],
        like_inputs: list[list[int]],
        references: Sequence[Expr] = (),
    ) -> None:
        self.arguments, self.like_inputs = [*arguments, *references[::-1]], like_inputs
        self.indicators = dict(enumerate(((name, level) for name in levels for level in levels[name]), len(arguments)))

    def build_expression(self, term: Term) -> Expr:
        coefficient = term.coefficient
        if coefficient == 1 and (total := term.get_lone_sum()):
            return self._build_compound(total)
        if not term.factors:
            return Number(float(coefficient))
        numerator, denominator = self._build_fraction(self._group_ratios(term.factors))
        if coefficient == -1 and numerator:
            return call("neg", build_quotient(numerator, denominator))
        return build_quotient(numerator if coefficient == 1 else [Number(float(coefficient)), *numerator], denominator)

    def _group_ratios(self, factors: tuple[Factor, ...]) -> list[Factor]:
        """Rewrite x y^-1 as (x/y) for like inputs, so that the range of validity bounds the ratio."""
        powers = {base: power for base, power in factors if isinstance(base, int) and is_integer(power)}
        grouped = list(factors)
        for index, power in powers.items():
            for other in self.like_inputs[index] if power > 0 else ():
                if (index, power) in grouped and powers.get(other) == -power and (other, -power) in grouped:
                    grouped.remove((other, -power))
                    grouped[grouped.index((index, power))] = (make_ratio(index, other), power)
        return grouped

    def _build_fraction(self, factors: Sequence[Factor]) -> tuple[list[Expr], list[Expr]]:
        """Return the numerator's and the denominator's factors. An argument that is a quotient is inverted instead."""
        numerator: list[Expr] = []
        denominator: list[Expr] = []
        for base, exponent in sorted(factors, key=_get_sort_key):
            match self.arguments[base] if isinstance(base, int) else self._build_compound(base):
                case Call("/", operands) if exponent < 0 and isinstance(base, int):
                    numerator.append(_build_power(Call("/", operands[::-1]), -exponent))
                case node if is_bracket(base) and _is_reference(base.terms[0].factors[-1][0]):
                    numerator.append(_build_power(node, exponent))  # As in (d/d_0)^-0.2.
                case node:
                    (numerator if exponent > 0 else denominator).append(_build_power(node, abs(exponent)))
        return numerator, denominator

    def _build_compound(self, base: Compound) -> Expr:
        if base.kind == "levels":
            entries = [(self.indicators[factors[0][0]], float(value)) for value, factors in base.terms]  # type: ignore[index]
            return Lookup(entries[0][0][0], tuple((level, value) for (_, level), value in entries))
        if base.kind in CAPS:
            return Call(base.kind, tuple(map(self.build_expression, sorted(base.terms, key=lambda t: not t.factors))))
        if is_bracket(base) and base.terms[0].coefficient == 1:
            return build_quotient(*self._build_fraction(base.terms[0].factors))
        terms = sorted(base.terms, key=lambda t: (t.coefficient < 0, 1 if t.factors else 2 * (t.coefficient != 1)))
        first = self.build_expression(terms[0])
        total = call("+", first, *map(self._build_summand, terms[1:])) if len(terms) > 1 else first
        return total if base.kind == "sum" else call(base.kind, total)

    def _build_summand(self, term: Term) -> Expr:
        if term.coefficient >= 0:
            return self.build_expression(term)
        return call("neg", self.build_expression(Term(-term.coefficient, term.factors)))


def _build_power(base: Expr, exponent: float) -> Expr:
    power = call("sqrt", base) if exponent == 0.5 else call("^", base, Number(float(exponent)))
    return base if exponent == 1 else power


def _is_reference(base: int | Compound) -> bool:
    return isinstance(base, int) and base < 0


def _get_sort_key(factor: Factor) -> tuple[int, int]:
    """Order factors as ratios, powers of inputs, bare inputs, sums, then functions."""
    base, exponent = factor
    if isinstance(base, int):
        return 1 + (abs(exponent) == 1), base
    if is_bracket(base):
        return 0, min((_get_sort_key(x)[1] for x in base.terms[0].factors if not _is_reference(x[0])), default=-1)
    return 3 + (base.kind != "sum"), 0


def _convert(node: Expr, names: list[str]) -> Term:
    if not collect_names(node):
        return Term(_evaluate_number(node))
    match node:
        case Symbol(name) if name in names:
            return make_term(names.index(name))
        case Call("*", operands):
            return _multiply_powers(*[(_convert(operand, names), ONE) for operand in operands])
        case Call("/", (numerator, denominator)):
            return _multiply_powers((_convert(numerator, names), ONE), (_convert(denominator, names), Fixed(-1)))
        case Call("sqrt", (base,)):
            return _multiply_powers((_convert(base, names), Fixed(0.5)))
        case Call("^", (base, power)) if not collect_names(power):
            exponent = _evaluate_number(power)
            return _multiply_powers((_convert(base, names), Fixed(exponent) if exponent.is_integer() else exponent))
        case Call("+" | "min" | "max" as kind, operands):
            terms = [_free_coefficient(_convert(operand, names)) for operand in operands]
            return _add_terms(terms) if kind == "+" else _apply_function(kind, terms)
        case Call("exp" | "ln" | "sin" | "cos" | "tanh" as kind, (operand,)):
            return _apply_function(kind, [_convert(operand, names)])
        case Call("abs", (operand,)):
            return _convert(call("max", operand, call("neg", operand)), names)
        case Call("neg", (operand,)):
            return _convert(call("*", Number(-1.0), operand), names)
        case Call("^", (base, power)):
            return _convert(call("exp", call("*", power, call("ln", base))), names)
        case Call("log10", (operand,)):
            return _convert(call("/", call("ln", operand), Number(math.log(10))), names)
        case Call("tan", (operand,)):
            return _convert(call("/", call("sin", operand), call("cos", operand)), names)
    raise ValueError(f"the search cannot hold {to_text(node)}")


def _evaluate_number(node: Expr) -> float:
    if not math.isfinite(value := float(evaluate(node, {}))):
        raise ValueError(f"{to_text(node)} is not a number")
    return value


def _multiply_powers(*powers: tuple[Term, float]) -> Term:
    # Either kind only wraps one term. A sum absorbs a sign, which a root needs; a max leaves it free to cancel.
    factors = tuple((Compound("max" if is_integer(power) else "sum", (term,)), power) for term, power in powers)
    product = simplify(Term(ONE, factors))
    return product if product.coefficient else Term(0.0)


def _add_terms(terms: list[Term]) -> Term:
    """Return the sum, without the terms that cancel."""
    total = _apply_function("sum", terms)
    match total.factors:
        case ((Compound("sum", merged), 1),) if not all(term.coefficient for term in merged):
            if not (nonzero := [term for term in merged if term.coefficient]):
                return Term(0.0)
            return _multiply_powers((Term(total.coefficient), ONE), (_apply_function("sum", nonzero), ONE))
    return total if total.coefficient else Term(0.0)


def _apply_function(kind: str, terms: list[Term]) -> Term:
    return simplify(make_term(Compound(kind, tuple(terms))))


def _free_coefficient(term: Term) -> Term:
    return Term(float(term.coefficient), term.factors)

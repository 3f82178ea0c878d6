"""The size of an equation: the node count of the smallest of several equivalent sympy trees."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

import sympy

from eqgen.expressions.ast.nodes import Expr, Lookup, NamedTerm
from eqgen.expressions.sympy_conversion import to_sympy


def compute_size(expression: Expr, terms: Iterable[NamedTerm]) -> int:
    level_counts: dict[sympy.Expr, int] = {}

    def create_placeholder(lookup: Lookup) -> sympy.Expr:
        symbol = sympy.Symbol(repr(lookup))
        level_counts[symbol] = len(lookup.constants)
        return symbol

    @cache  # A named term is one object wherever it is used.
    def count_nodes(node: sympy.Basic) -> int:
        return level_counts.get(node, 1) + sum(map(count_nodes, node.args)) - _count_absorbable_nodes(node)

    return min(map(count_nodes, _generate_equivalent_trees(to_sympy(expression, terms, create_placeholder))))


def _generate_equivalent_trees(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    yield expression
    yield _rewrite_logs_as_powers(expression)
    with suppress(TypeError, ValueError):  # Distributing a power over a negative factor gives a value that is not real.
        expanded = sympy.expand_power_base(expression, force=True)
        nested_powers = (power for power in expanded.atoms(sympy.Pow) if power.base.is_Pow)
        yield expanded.xreplace({power: power.base.base ** (power.base.exp * power.exp) for power in nested_powers})


def _rewrite_logs_as_powers(expression: sympy.Expr) -> sympy.Expr:
    """Rewrite k*exp(a*ln(x) + z) as k*x^a*exp(z)."""
    coefficient, exponential = expression.as_coeff_Mul()
    if not isinstance(exponential, sympy.exp):
        return expression
    terms = sympy.Add.make_args(exponential.exp)
    logs, others = sympy.sift(terms, lambda term: isinstance(term.as_coeff_Mul()[1], sympy.log), binary=True)
    powers = [log.args[0] ** exponent for exponent, log in (term.as_coeff_Mul() for term in logs)]
    return sympy.Mul(coefficient, *powers, sympy.exp(sympy.Add(*others)))


def _count_absorbable_nodes(node: sympy.Basic) -> int:
    """Count the nodes saved if a product's coefficient absorbs one from each sum: k*(1 + a*z) is k*a*(1/a + z)."""
    if not (node.is_Mul and node.args[0].is_Number):
        return 0
    count = 0
    for base, _ in (factor.as_base_exp() for factor in node.args):
        terms = [term.as_coeff_Mul() for term in base.args if not term.is_Number] if base.is_Add else []
        if terms and all(coefficient != 1 for coefficient, _ in terms):
            # Without its coefficient, a single factor needs no product node either.
            count += 1 if all(factors.is_Mul for _, factors in terms) else 2
    return count

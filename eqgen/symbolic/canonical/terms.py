"""The canonical form: a coefficient times powers of inputs and of compounds.

One spelling for each expression makes duplicates cheap to detect, and lets a product of powers cost a single exp.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeGuard


class Fixed(float):
    """A constant that is not fitted. Any other float is free."""

    __slots__ = ()


ONE = Fixed(1)
CAPS = ("min", "max")
HOMOGENEOUS = ("sum", "levels", *CAPS)


class Compound(NamedTuple):
    """The sum, min or max of `terms`, or a function (exp, ln, sin, cos, tanh) of their sum.

    The kind "levels" is a category's lookup table: a sum with one term for each level's one-hot input.
    """

    kind: str
    terms: tuple[Term, ...]


type Factor = tuple[int | Compound, float]
"""A base, which is an input's index or a compound, and its exponent."""
type Path = tuple[int, ...]
"""Leads from the root to a term: a factor's index, the index of a term in that factor's base, and so on."""


class Term(NamedTuple):
    coefficient: float
    factors: tuple[Factor, ...] = ()

    def get_lone_sum(self) -> Compound | None:
        """Return the sum of which this term is a constant multiple, if there is one."""
        if len(self.factors) == 1:
            base, exponent = self.factors[0]
            if not isinstance(base, int) and base.kind == "sum" and is_one(exponent):
                return base
        return None

    def can_share_scale(self, base: Compound) -> bool:
        """Return whether a scale can move between the coefficient and those in `base`, so that one is redundant."""
        is_scalable = is_free(self.coefficient) and base.kind in HOMOGENEOUS
        return is_scalable and all(is_free(c) or not c for c, _ in base.terms)

    def replace_factor(self, index: int, factor: Factor) -> Term:
        return Term(self.coefficient, (*self.factors[:index], factor, *self.factors[index + 1 :]))

    def replace_term(self, path: Path, term: Term | None) -> Term:
        """Return a copy with the term at `path` replaced, or removed if `term` is None."""
        if not path:
            assert term is not None
            return term
        base, exponent = self.factors[path[0]]
        assert not isinstance(base, int)
        index, subpath = path[1], path[2:]
        new = () if term is None and not subpath else (base.terms[index].replace_term(subpath, term),)
        terms = (*base.terms[:index], *new, *base.terms[index + 1 :])
        return self.replace_factor(path[0], (Compound(base.kind, terms), exponent))

    def replace_constants(self, values: Iterator[float]) -> Term:
        """Return a copy with new free constants. `values` has the fixed ones too, each exponent before its base's."""
        coefficient = next(values)
        factors = []
        for base, exponent in self.factors:
            value = next(values)
            if not isinstance(base, int):
                base = Compound(base.kind, tuple([inner.replace_constants(values) for inner in base.terms]))
            factors.append((base, value if is_free(exponent) else exponent))
        return Term(coefficient if is_free(self.coefficient) else self.coefficient, tuple(factors))

    def iter_terms(self, path: Path = ()) -> Iterator[tuple[Path, Term]]:
        """Yield this term and every nested one, in pre-order."""
        yield path, self
        for factor_index, (base, _) in enumerate(self.factors):
            if not isinstance(base, int):
                for index, inner in enumerate(base.terms):
                    yield from inner.iter_terms((*path, factor_index, index))

    def list_bases(self) -> list[int | Compound]:
        """Return the base of every factor, at any depth."""
        return [base for _, term in self.iter_terms() for base, _ in term.factors]

    def compute_depth(self) -> int:
        """Return the nesting depth of sums and functions."""
        return max([compute_base_depth(base) for base, _ in self.factors], default=0)


def is_free(constant: float) -> bool:
    return type(constant) is not Fixed


def is_one(constant: float) -> bool:
    return constant == 1 and type(constant) is Fixed


def is_integer(exponent: float) -> bool:
    return type(exponent) is Fixed and exponent.is_integer()


def make_term(base: int | Compound, coefficient: float = ONE) -> Term:
    return Term(coefficient, ((base, ONE),))


def make_bracket(*factors: Factor) -> Compound:
    """Return a bracket: factors that share an exponent, as in (rho f_c)^a. It is stored as a sum of one term."""
    return Compound("sum", (Term(ONE, factors),))


def make_ratio(numerator: int, denominator: int) -> Compound:
    return make_bracket((numerator, ONE), (denominator, Fixed(-1)))


def is_bracket(base: int | Compound) -> TypeGuard[Compound]:
    return not isinstance(base, int) and len(base.terms) == 1 and base.kind == "sum"


def get_input_index(base: int | Compound) -> int | None:
    """Return the input that `base` is, alone or under a constant cap."""
    match base:
        case Compound("min" | "max", (Term(_, ((inner, exponent),)), Term(_, ()))) if is_one(exponent):
            return get_input_index(inner)
    return base if isinstance(base, int) else None


def compute_base_depth(base: int | Compound) -> int:
    if isinstance(base, int) or base.kind == "levels":
        return 0
    return max(map(Term.compute_depth, base.terms)) + (not is_bracket(base))


def compute_structure_key(term: Term) -> str:
    """Return a key that is equal for terms that differ only in order and in the values of their free constants."""
    keys = [f"[{_compute_base_key(base)}^{'' if is_free(power) else power}]" for base, power in term.factors]
    return f"{'' if is_free(term.coefficient) else term.coefficient}{''.join(sorted(keys))}"


def _compute_base_key(base: int | Compound) -> int | str:
    return base if isinstance(base, int) else base.kind + "+".join(sorted(map(compute_structure_key, base.terms)))

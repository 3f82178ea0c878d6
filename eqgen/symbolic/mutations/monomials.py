"""Integer monomials that units single out: dimensionless groups, and mechanisms with the target's dimension."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.terms import ONE, Compound, Factor, Fixed, Term
from eqgen.symbolic.constraints.design import DesignPrior

type Monomial = tuple[Factor, ...]

_MAX_GROUPS, _MAX_MECHANISMS = 250, 350
_MAX_ELEMENTARY_GROUPS = 90
_MAX_DEGREE, _MAX_INPUTS_AT_MAX_DEGREE = 4, 20
_SCREENING_ROWS = 256
_SEED_COUNT = 4


def list_group_products(
    problem: LeastSquaresProblem, prior: DesignPrior, pi_groups: Sequence[Sequence[int]]
) -> list[Monomial]:
    """Return the products of two elementary groups, such as rho f_y/f_c, that best explain a power law's residuals."""
    count = len(problem.numeric_inputs)
    pure_numbers = [row for row, vector in zip(np.eye(count), prior.vectors, strict=True) if not any(vector)]
    elementary = np.array([sign * np.array(group) for group in (*pure_numbers, *pi_groups) for sign in (1, -1)])
    elementary = elementary.reshape(-1, count).astype(np.int8)
    is_positive = np.array(problem.is_positive[:count])
    elementary = elementary[(is_positive | (elementary >= 0)).all(axis=1)][:_MAX_ELEMENTARY_GROUPS]
    first, second = np.triu_indices(len(elementary), 1)
    is_disjoint = ~((elementary[first] != 0) & (elementary[second] != 0)).any(axis=1)
    exponents = np.array(
        [*{row.tobytes(): row for row in (elementary[first] + elementary[second])[is_disjoint]}.values()]
    )
    if not len(exponents):
        return []
    step = -(-len(problem.target) // _SCREENING_ROWS)
    design = np.linalg.qr(np.vstack([np.ones(len(problem.target)), problem.logs[:count]])[:, ::step].T)[0]
    columns = np.vstack([_evaluate_monomials(exponents, problem.inputs[:count, ::step]), problem.response[::step]])
    residuals = columns - columns @ design @ design.T
    scores = np.nan_to_num((residuals[:-1] @ residuals[-1]) ** 2 / (residuals[:-1] ** 2).sum(axis=1))
    return [_to_factors(exponents[index]) for index in np.argsort(-scores, kind="stable")[:_MAX_GROUPS]]


def list_mechanisms(problem: LeastSquaresProblem, prior: DesignPrior) -> list[Monomial]:
    """Return the products of inputs with the target's dimension, such as D t f_y or rho f_y b d, shortest first."""
    if prior.target is None or not any(prior.target):
        return []
    inputs = [i for i in problem.numeric_inputs if i not in problem.offset_inputs and problem.inputs[i].min() >= 0]
    vectors, mechanisms = np.array(prior.vectors), list[Monomial]()
    is_pure_number = ~vectors.any(axis=1)
    for degree in range(1, _MAX_DEGREE + (len(inputs) <= _MAX_INPUTS_AT_MAX_DEGREE)) if inputs else ():
        choices = np.array(list(combinations_with_replacement(inputs, degree)))
        is_valid = (vectors[choices].sum(axis=1) == prior.target).all(axis=1) & (
            is_pure_number[choices].sum(axis=1) < 2
        )
        mechanisms += [
            tuple((i, Fixed(n)) for i, n in Counter(choice).items()) for choice in choices[is_valid].tolist()
        ]
    return mechanisms[:_MAX_MECHANISMS]


def iter_mechanism_sums(problem: LeastSquaresProblem, mechanisms: list[Monomial]) -> Iterator[Term]:
    """Yield the best single mechanism, and the best sums of two with positive coefficients and no common factor."""
    if len(mechanisms) < 2 or not problem.is_log_linear:
        return
    step = -(-len(problem.target) // (4 * _SCREENING_ROWS))
    exponents = np.array([[dict(factors).get(i, 0) for i in problem.numeric_inputs] for factors in mechanisms])
    columns = _evaluate_monomials(exponents, problem.inputs[: exponents.shape[1], ::step]) / problem.target[::step]
    norms = np.linalg.norm(columns, axis=1) + 1e-300
    columns /= norms[:, None]
    # Least squares on predicted/measured = 1, in closed form for every pair.
    sums, cosines = columns.sum(axis=1), columns @ columns.T
    weights = (sums[:, None] - cosines * sums) / np.maximum(1 - cosines**2, 1e-9)
    gains = np.where((weights > 0) & (weights.T > 0), np.triu(weights * sums[:, None] + weights.T * sums, 1), 0)
    best = int(np.argmax(sums))
    yield Term(float(sums[best] / norms[best]), mechanisms[best])
    for flat_index in np.argsort(-gains, axis=None, kind="stable")[:_SEED_COUNT].tolist():
        i, j = divmod(flat_index, len(mechanisms))
        if gains[i, j] > 0:
            common = np.minimum(exponents[i], exponents[j])
            terms = (
                Term(float(weights[a, b] / norms[a]), _to_factors(exponents[a] - common)) for a, b in ((i, j), (j, i))
            )
            yield Term(1.0, (*_to_factors(common), (Compound("sum", tuple(terms)), ONE)))


def _evaluate_monomials(exponents: np.ndarray, inputs: FloatArray) -> FloatArray:
    """Return (monomial, row) for `exponents` of shape (monomial, input)."""
    values = np.ones((len(exponents), inputs.shape[1]))
    for powers, column in zip(exponents.T, inputs, strict=True):
        for power in set(powers.tolist()) - {0}:
            values[powers == power] *= column ** float(power)
    return values


def _to_factors(exponents: np.ndarray) -> Monomial:
    return tuple((index, Fixed(power)) for index, power in enumerate(exponents.tolist()) if power)

import numpy as np
import pytest

from eqgen.expressions import Symbol, evaluate, parse_expression
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.conversion import ExpressionBuilder, canonicalize_expression
from eqgen.symbolic.canonical.fitting import fit_constants

NAMES = ["x", "z"]
INPUTS = np.random.default_rng(0).uniform(0.5, 3, (2, 200))
COLUMNS = dict(zip(NAMES, INPUTS, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "0.18*min(1 + sqrt(2/z), 2)*(100*x)^(1/3)",
        "(x - z)^2/(x + 2*z) - 3",
        "x - x + z*(z - z) + z",
        "-(x - 2*(z - 1))",
        "abs(x - z) + max(x, 0, z/2)",
        "2*exp(1 - x)*exp(z)/ln(3*x + z)",
        "x^z + 2^x + log10(x)",
        "tan(x/3) + tanh(z)*sin(x)*cos(z - 1)",
        "sqrt(2)",
    ],
)
def test_canonical_term_matches_its_expression_and_can_be_refitted(text):
    expression = parse_expression(text)
    expected = evaluate(expression, COLUMNS)
    term = canonicalize_expression(expression, NAMES)
    assert evaluate(
        ExpressionBuilder(list(map(Symbol, NAMES)), {}, [[], []]).build_expression(term), COLUMNS
    ) == pytest.approx(expected, rel=1e-12)
    assert fit_constants(term, LeastSquaresProblem(INPUTS, 1.3 * expected, relative=False), 50, 1e-12).loss < 1e-12


def test_fractional_exponent_is_refitted():
    term = canonicalize_expression(parse_expression("x^0.3*z"), NAMES)
    fit = fit_constants(term, LeastSquaresProblem(INPUTS, 5 * INPUTS[0] ** 0.8 * INPUTS[1], relative=True))
    assert (fit.expression.coefficient, dict(fit.expression.factors)[0]) == pytest.approx((5, 0.8))


@pytest.mark.parametrize("text", ["if(x < 1, x, z)", "atan(x)", "x*w", "x/(z - z)", "x*ln(0)", "sqrt(-x)"])
def test_unsupported_expression_raises_value_error(text):
    with pytest.raises(ValueError):
        canonicalize_expression(parse_expression(text), NAMES)

import numpy as np
import pytest
from hypothesis import given, settings

from eqgen.expressions import Equation
from eqgen.expressions.latex.layout import fit_to_page_width
from eqgen.expressions.transforms.subexpressions import extract_piecewise_terms, split_long_expressions
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds


@pytest.mark.parametrize("rewrite", [fit_to_page_width, extract_piecewise_terms, split_long_expressions])
@settings(max_examples=30)
@given(seeds)
def test_term_extraction_preserves_values(rewrite, seed):
    equation, rows = generate_random_equation(seed, depth=6), generate_random_rows(seed)
    rewritten = rewrite(equation)
    rewritten.validate()
    np.testing.assert_array_equal(rewritten.evaluate(rows), equation.evaluate(rows))


def test_long_product_continues_with_a_multiplication_sign():
    lines = Equation.parse("y = -2*" + "*".join(f"x_{n}^0.5" for n in range(30))).to_latex().splitlines()[1:-1]
    assert len(lines) > 1
    assert lines[0].startswith(r"y &= -2\,x_{0}^{0.5}")
    assert all(line.startswith(r"&\quad {}\times x_") for line in lines[1:])

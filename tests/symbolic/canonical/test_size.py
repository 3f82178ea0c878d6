"""The search counts nodes without sympy, and must agree with it. All the data are synthetic."""

import re

import numpy as np
import pandas as pd
import pytest

from eqgen import Equation, EquationRegressor
from eqgen.data.dataset import Dataset
from eqgen.expressions import Variable
from eqgen.symbolic.canonical.template import SearchTemplate
from eqgen.symbolic.search.space import SearchSpace, SearchSpec

RANGES = {"x": (1, 5), "y": (1, 5), "z": (1, 5), "w": (1, 5)}


def generate_rows(law, ranges=RANGES, noise=0.0):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.uniform(*ends, 120) for name, ends in ranges.items()})
    return X, law.evaluate({name: X[name].to_numpy() for name in X}) * np.exp(noise * random.standard_normal(len(X)))


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        ("t = 2*(x*y*z)^0.4*w", RANGES),
        ("t = m/sqrt(1 - (v/c)^2)", {"m": (1, 5), "v": (1, 2.8), "c": (3, 5)}),
        ("t = 0.2*b*d*f^0.5/sqrt(1 + d/250)", {"b": (100, 500), "d": (100, 1500), "f": (20, 90)}),
    ],
)
def test_law_is_recovered_at_its_minimal_size(text, ranges):
    law = Equation.parse(text)
    X, y = generate_rows(law, ranges)
    model = EquationRegressor(effort=0.3).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-6)
    assert model.equation_.size <= law.size


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("t = 2*(x*y*z)^0.4*w", r"\(x\*y\*z\)\^"),
        ("t = 2*(max(x, 3)*y*z)^1.4*w", r"max\(x, [\d.]+\)\^"),
        ("t = (min(x, 3)*y*(1 + 0.3*z))^0.6/w", r"min\(x, "),
        ("t = sqrt(x*y) - z/(1 + 0.5*w)", " - "),
    ],
)
def test_search_size_equals_equation_size(text, pattern):
    X, y = generate_rows(Equation.parse(text), noise=0.02)
    dataset = Dataset.from_matrix(tuple(map(Variable, X)), Variable("t"), X.to_numpy(), y)
    space = SearchSpace(dataset, SearchSpec(SearchTemplate.from_dataset(dataset), max_size=20))
    problem = space.spec.template.build_problem(dataset, None, dataset.sign)
    with np.errstate(all="ignore"):
        search = space.create_search(problem, np.random.default_rng(0))
        for _ in range(30):
            search.expand()
        front = [point for fit in search.list_pareto_front() if (point := space.finalize(fit.expression, problem))]
    assert any(re.search(pattern, point.equation.text) for point in front)
    assert [point.size for point in front] == [point.equation.size for point in front]

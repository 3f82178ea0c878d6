from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from eqgen.surrogates.anfis import initialization
from eqgen.surrogates.anfis.hybrid_learning import RuleBase, run_hybrid_learning
from eqgen.surrogates.training import Batch, append_ones

parametrize_antecedents = pytest.mark.parametrize(
    ("membership", "firing"), [(shape, firing) for shape in ("gaussian", "bell") for firing in ("product", "minimum")]
)


def build_rules_and_batch(membership, firing, row_count=40):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (row_count, 2))
    sets = initialization.build_grid_layout(X, [2, 3]).build_antecedents(membership, firing)
    sets = replace(sets, centres=0.8 * sets.centres, slopes=rng.uniform(1.2, 3, 5))
    return RuleBase(sets, rng.normal(size=(6, 3))), Batch(append_ones(X), rng.normal(size=row_count))


@parametrize_antecedents
def test_predictions_follow_the_textbook_formula(membership, firing):
    rules, batch = build_rules_and_batch(membership, firing)
    sets = rules.antecedents
    z = (batch.inputs[[0, 0, 1, 1, 1]].T - sets.centres) / sets.widths
    grades = np.exp(-(z**2) / 2) if membership == "gaussian" else 1 / (1 + np.abs(z) ** (2 * sets.slopes))
    combine = np.multiply if firing == "product" else np.minimum
    strengths = [combine(grades[:, first], grades[:, second]) for first in (0, 1) for second in (2, 3, 4)]
    assert rules.predict(batch.inputs) == pytest.approx(np.average(rules.coefficients @ batch.inputs, 0, strengths))


@parametrize_antecedents
def test_the_gradient_agrees_with_finite_differences(membership, firing):
    rules, batch = build_rules_and_batch(membership, firing)
    sets = rules.antecedents

    def compute_loss(step):
        return replace(rules, antecedents=sets.with_parameters(sets.parameters + step)).compute_sse(batch) / 2

    expected = [(compute_loss(step) - compute_loss(-step)) / 2e-6 for step in 1e-6 * np.eye(15).reshape(15, 3, 5)]
    _, gradient = rules.compute_sse_and_gradient(batch, sets.compute_strengths(batch.inputs))
    assert gradient.ravel() == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("row_count", [10, 100, 2500])
def test_least_squares_step_shrinks_towards_the_linear_regression(row_count):
    rules, batch = build_rules_and_batch("gaussian", "product", row_count)
    regression = Ridge(0.1, fit_intercept=False).fit(batch.inputs.T, batch.target)
    design = (rules.antecedents.compute_strengths(batch.inputs)[:, None] * batch.inputs).reshape(18, -1).T
    residual_fit = Ridge(0.1, fit_intercept=False).fit(design, batch.target - regression.predict(batch.inputs.T))
    actual = next(run_hybrid_learning(rules.antecedents, batch, 0.1))[0].coefficients
    assert actual == pytest.approx(regression.coef_ + residual_fit.coef_.reshape(6, 3))

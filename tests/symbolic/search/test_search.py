"""The search on laws that are known, and the parts of it that have an independent check."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from eqgen import EquationRegressor, InputError
from eqgen.data.dataset import Dataset
from eqgen.expressions import Variable
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.template import SearchTemplate
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.search.space import SearchSpace, SearchSpec


def generate_columns(count, seed=0, **ranges):
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.uniform(*ends, count) for name, ends in ranges.items()})


def add_noise(values, fraction, seed=1):
    return values * (1 + fraction * np.random.default_rng(seed).standard_normal(len(values)))


def generate_columns_through_slabs(count, units=True):
    """The ranges of the paper's parametric study."""
    X = generate_columns(count, c=(200, 500), h=(50, 750), f_cc=(36, 75), f_cj=(24, 30))
    y = 0.74 * (X.c / X.h) ** 0.27 * (X.f_cc / X.f_cj) ** 0.63 * X.f_cj
    if units:
        return X.set_axis(["c [mm]", "h [mm]", "f_cc [MPa]", "f_cj [MPa]"], axis=1), y.rename("f_ce [MPa]")
    return X, y.rename("f_ce")


@pytest.mark.parametrize(("units", "decimals"), [(True, 15), (False, 15), (True, 4)])
def test_column_equation_is_recovered_with_grouped_ratios(units, decimals):
    X, y = generate_columns_through_slabs(200, units)
    model = EquationRegressor(effort=0.3).fit(X, y.round(decimals))
    assert model.equation_.text == "f_ce = 0.74*(c/h)^0.27*(f_cc/f_cj)^0.63*f_cj"


def generate_eurocode_shear(seed):
    X = generate_columns(400, seed, b=(100, 600), d=(80, 1000), rho=(0.3, 2), f=(20, 90))
    return X, 0.18e-3 * np.minimum(1 + np.sqrt(200 / X.d), 2) * (X.rho * X.f) ** (1 / 3) * X.b * X.d


def generate_kodur(seed):
    T = generate_columns(400, seed, T=(20, 800))["T"]
    return T.to_frame("T [degC]"), np.select([T < 100, T < 400], [1 - 0.003125 * (T - 20), 0.75], 1.33 - 0.00145 * T)


def generate_manning(seed):
    X = generate_columns(400, seed, n=(0.01, 0.05), R=(0.1, 5), S=(1e-4, 1e-2))
    return X, X.R ** (2 / 3) * X.S**0.5 / X.n


def generate_concrete_plus_steel(seed):
    X = generate_columns(400, seed, b=(150, 500), d=(200, 900), f=(20, 80), A=(50, 300), f_y=(280, 550), s=(100, 400))
    return X, (0.17 * X.f**0.5 * X.b * X.d + X.A * X.f_y * X.d / X.s) / 1000


@pytest.mark.filterwarnings("ignore::eqgen.RangeWarning")
@pytest.mark.parametrize(
    "law", [generate_eurocode_shear, generate_kodur, generate_manning, generate_concrete_plus_steel]
)
def test_noisy_law_is_recovered_without_irrelevant_inputs(law):
    def generate_rows(seed):
        X, y = law(seed)
        return X.join(generate_columns(400, seed + 100, z1=(10, 40), z2=(-1, 1))), y

    X, y = generate_rows(0)
    model = EquationRegressor().fit(X, add_noise(y, 0.05))
    test_inputs, truth = generate_rows(1)
    assert np.sqrt(np.mean((model.predict(test_inputs) / truth - 1) ** 2)) < 0.02
    assert "z" not in model.equation_.text


@pytest.mark.parametrize(
    "law",
    [
        lambda x, z, w: -3 * x**1.5 * (1 + w),
        lambda x, z, w: 2 * x * z - 0.5,
        lambda x, z, w: 4 * x * w**0.7,
        lambda x, z, w: 3 * np.maximum(x - 2, 0),
        lambda x, z, w: 1e-9 * x * np.exp(0.4 * z),
    ],
    ids=["negative target", "signed target and input", "zeros in target and input", "zero plateau", "tiny target"],
)
def test_signed_and_partly_zero_columns_are_fitted(law):
    X = generate_columns(150, x=(1, 5), z=(-2, 2), w=(-1, 3))
    X["w"] = X.w.clip(0)
    y = law(X.x, X.z, X.w)
    model = EquationRegressor(effort=0.4).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-6 * np.abs(y).max())
    assert model.equation_.size <= 12


def test_pure_noise_gives_a_constant():
    X = generate_columns(150, a=(1, 2), b=(1, 10), c=(-1, 1))
    assert EquationRegressor(effort=0.4).fit(X, add_noise(np.full(150, 7.0), 0.1)).equation_.inputs == ()


def test_pareto_front_sizes_increase_up_to_max_size():
    X, y = generate_concrete_plus_steel(0)
    sizes = [equation.size for equation in EquationRegressor(16, effort=0.3).fit(X, add_noise(y, 0.05)).front_]
    assert sizes == sorted(set(sizes))
    assert sizes[0] == 1
    assert 12 <= sizes[-1] <= 16


def test_trigonometry_is_used_only_if_enabled():
    X = generate_columns(200, r=(1, 5), angle=(0, 3))
    y = X.r * np.sin(X.angle)
    assert EquationRegressor(operators="all", effort=0.3).fit(X, y).equation_.text == "y = r*sin(angle)"
    assert "sin" not in EquationRegressor(effort=0.1).fit(X, y).equation_.text


def test_rounding_raises_the_error_by_under_one_percent():
    X, y = generate_eurocode_shear(0)
    dataset = Dataset.from_matrix(tuple(map(Variable, X)), Variable("y"), X.to_numpy(), add_noise(y, 0.1).to_numpy())
    template = SearchTemplate.from_dataset(dataset)
    problem = template.build_problem(dataset, None, 1)
    fit = fit_constants(Term(1.0, tuple((index, 1.0) for index in range(4))), problem)
    point = SearchSpace(dataset, SearchSpec(template, 30)).finalize(fit.expression, problem)
    error = np.sqrt(np.sum(np.log(dataset.measured / point.equation.evaluate(dataset.columns)) ** 2))
    assert np.sqrt(fit.loss) <= error < 1.01 * np.sqrt(fit.loss)
    assert len(point.equation.text) < 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_size": 0}, "`max_size` must be 1 to 100, not 0"),
        ({"time_limit": -1}, "`time_limit` must be positive"),
        ({"operators": "some"}, "design or all"),
        ({"loss": "relative"}, "keeps one sign"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    X = generate_columns(30, x=(-1, 1))
    with pytest.raises(InputError, match=message):
        EquationRegressor(**settings).fit(X, X.x)


EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "Only the ratios of the weights matter."}


@parametrize_with_checks(
    [EquationRegressor(max_size=10, effort=0.02)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_regressor_passes_scikit_learn_checks(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(estimator)


def test_peeking_at_the_pareto_front_does_not_change_the_search():
    X, y = generate_eurocode_shear(0)
    dataset = Dataset.from_matrix(tuple(map(Variable, X)), Variable("y"), X.to_numpy(), add_noise(y, 0.1).to_numpy())
    space = SearchSpace(dataset, SearchSpec(SearchTemplate.from_dataset(dataset), 20))
    problem = space.spec.template.build_problem(dataset, None, 1)
    with np.errstate(all="ignore"):
        observed, control = (space.create_search(problem, np.random.default_rng(0)) for _ in range(2))
        for _ in range(20):
            observed.expand()
            control.expand()
            assert observed.peek_pareto_front()
        assert [fit.loss for fit in observed.list_pareto_front()] == [fit.loss for fit in control.list_pareto_front()]

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import GammaRegressor, LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from eqgen.core.errors import InputError, RangeWarning
from eqgen.expressions import Equation
from eqgen.surrogates import ANFIS, OnLogarithms, TanhNetwork, unfold, worked_example

pytestmark = pytest.mark.filterwarnings(
    "ignore::eqgen.surrogates.anfis.FewTestsWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

activations = st.sampled_from(["tanh", "logistic", "linear"])
layers = st.lists(st.integers(1, 4), min_size=1, max_size=2).map(tuple)
scalers = st.sampled_from([StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]).map(lambda scaler: scaler())
networks = st.builds(
    TanhNetwork,
    layers,
    activation=activations,
    output_activation=activations,
    weight_decay=st.sampled_from([0, 0.01]),
    checking_fraction=st.just(0),
    max_epochs=st.just(30),
)
fuzzy_systems = st.builds(
    ANFIS,
    st.integers(1, 3),
    start=st.sampled_from(["k-means", "grid", "k-means-grid"]),
    membership=st.sampled_from(["gaussian", "bell"]),
    firing=st.sampled_from(["product", "minimum"]),
    checking_fraction=st.just(0),
    max_epochs=st.just(30),
)
perceptrons = st.builds(
    MLPRegressor,
    hidden_layer_sizes=layers,
    activation=st.sampled_from(["relu", "tanh", "logistic", "identity"]),
    solver=st.just("lbfgs"),
    max_iter=st.just(20),
    random_state=st.just(0),
)
pipelines = st.builds(
    TransformedTargetRegressor,
    st.builds(make_pipeline, scalers, perceptrons | st.builds(LinearRegression)),
    transformer=scalers,
)


@st.composite
def tables(draw):
    """Draw data whose columns span 12 orders of magnitude, and may have a large offset or be constant."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    unit = rng.uniform(0, 1, (40, draw(st.integers(1, 3))))
    columns = [*unit.T, np.sin(4 * unit[:, 0]) + unit.prod(axis=1) + rng.normal(0, 0.1, 40)]
    if len(columns) > 2 and draw(st.booleans()):
        columns[1] = np.ones(40)
    scaled = [
        (column + draw(st.sampled_from([0, -0.5, 3, -200]))) * 10.0 ** draw(st.integers(-6, 6)) for column in columns
    ]
    return np.column_stack(scaled[:-1]), scaled[-1]


def cube(x):
    return x**3


def compute_max_error(model, equation, X, transform=np.asarray):
    """Return the largest error of the parsed `equation.text`, over the corners of the range and random points."""
    low, high = X.min(axis=0), X.max(axis=0)
    corners = list(product(*zip(low, high, strict=True)))
    points = np.vstack([corners, np.random.default_rng(0).uniform(low, high, (5000, len(low)))])
    printed = Equation.parse(equation.text).evaluate({f"x{index}": column for index, column in enumerate(points.T)})
    return np.abs(transform(printed) - transform(model.predict(points))).max()


@pytest.mark.parametrize("models", [networks, fuzzy_systems, pipelines], ids=["network", "ANFIS", "scikit-learn"])
@settings(max_examples=35)
@given(table=tables(), data=st.data())
def test_the_printed_formula_matches_the_model_over_its_whole_range(models, table, data):
    X, y = table
    model = data.draw(models).fit(X, y)
    assert compute_max_error(model, unfold(model, X, y), X) <= 1e-3 * np.ptp(y)


@settings(max_examples=20)
@given(table=tables(), scaler=scalers, regressor=networks | fuzzy_systems)
def test_the_formula_of_a_native_model_in_a_pipeline_matches_it(table, scaler, regressor):
    X, y = table
    model = make_pipeline(scaler, regressor).fit(X, y)
    assert compute_max_error(model, unfold(model, X, y), X) <= 1e-3 * np.ptp(y)


@settings(max_examples=30)
@given(table=tables(), regressor=networks | fuzzy_systems | st.builds(Ridge))
def test_the_formula_of_a_model_on_logarithms_matches_it(table, regressor):
    X, y = table
    model = OnLogarithms(regressor).fit(X, y)
    transform = (lambda values: np.log(np.abs(values))) if y.min() * y.max() > 0 else np.asarray
    assert compute_max_error(model, unfold(model), X, transform) <= 1e-3 * np.ptp(transform(y))


def test_the_formula_on_logarithms_has_the_models_limit_on_extrapolation():
    first = np.random.default_rng(0).uniform(1, 10, 60)
    X = np.column_stack([first, first * np.random.default_rng(1).uniform(1, 1.2, 60)])
    model = OnLogarithms().fit(X, X[:, 0] / X[:, 1])  # In the corners of the range, the ratio is far from any row's.
    assert compute_max_error(model, unfold(model), X, np.log) <= 1e-3 * np.log(1.2)


def test_a_regression_on_scikit_learns_logarithms_unfolds_to_the_power_law(beams):
    X, _ = beams
    y = (3 * X.iloc[:, 0] ** 0.5 / X.iloc[:, 1] ** 2).rename("V [kN]")
    regression = make_pipeline(FunctionTransformer(np.log10), StandardScaler(), LinearRegression())
    model = TransformedTargetRegressor(regression, func=np.log, inverse_func=np.exp).fit(X, y)
    equation = unfold(model, X, y)
    assert equation.text.splitlines()[-1] == "V = exp(0.5*ln_fc - 2*ln_T + 1.1)"
    assert [variable.unit for variable in (equation.target, equation.inputs[0])] == ["kN", "MPa"]


@pytest.mark.parametrize("firing", ["product", "minimum"])
def test_the_formula_matches_in_corners_where_no_rule_fires(firing):
    x = np.repeat([0.0, 1.0], 30) + np.random.default_rng(0).normal(0, 0.001, 60)
    X, y = np.column_stack([x, x]), x**2
    model = ANFIS(start="subtractive", radius=0.03, firing=firing, max_epochs=0).fit(X, y)
    assert all(fuzzy_set.grade(1 - round(fuzzy_set.centre)) == 0 for fuzzy_set in model.sets_)
    assert compute_max_error(model, model.to_equation(), X) <= 1e-3 * np.ptp(y)


def test_the_formula_matches_where_all_bell_strengths_underflow():
    x = np.repeat([0.0, 1.0], 30)
    X = np.tile(x[:, None], 26)
    model = ANFIS(2, membership="bell", max_epochs=0).fit(X, x)
    sets = model.rule_base_.antecedents
    sets.widths[:], sets.slopes[:] = 0.02, 6.0  # As sharp as training can make them.
    points = np.random.default_rng(0).uniform(0.4, 0.6, (500, 26))
    points[0] = np.arange(26) % 2
    printed = Equation.parse(model.to_equation().text)
    assert printed.evaluate({f"x{index}": column for index, column in enumerate(points.T)}) == pytest.approx(
        model.predict(points), abs=1e-3
    )


def test_a_steep_logistic_unit_does_not_overflow():
    table = {"inputs": {"x": [0, 10]}, "target": {"y": [0, 2]}, "IW": [[900]], "LW": [1], "b": [0, 0]}
    equation = TanhNetwork.from_weights(table | {"activation": "logsig", "output_activation": "purelin"}).to_equation()
    assert "exp" not in equation.text
    assert equation(x=np.array([0, 5.005, 10])) == pytest.approx([1, 1 + 1 / (1 + np.exp(-0.9)), 2], abs=2e-3)


@pytest.fixture
def beams():
    X = pd.DataFrame(np.random.default_rng(0).uniform([20, 20], [100, 800], (80, 2)), columns=["f'c [MPa]", "T [degC]"])
    return X, (0.65 * X.iloc[:, 0] - 0.06 * X.iloc[:, 1] + 28.5).rename("f_cT [MPa]")


def test_a_linear_model_is_printed_with_minimal_digits(beams):
    X, y = beams
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, y + 1e-5 * X.iloc[:, 0])
    assert unfold(model, X, y).text == "f_cT = 0.65*fc - 0.06*T + 28.5"


@pytest.mark.parametrize("model", [TanhNetwork(3), ANFIS(2)], ids=["network", "ANFIS"])
def test_the_equation_carries_names_units_and_ranges(model, beams):
    X, y = beams
    equation = unfold(model.fit(X, y))
    assert [(variable.name, variable.unit) for variable in (*equation.inputs, equation.target)] == [
        ("fc", "MPa"),
        ("T", "°C"),
        ("f_cT", "MPa"),
    ]
    assert [(bound.low, bound.high) for bound in equation.validity] == list(zip(X.min(), X.max(), strict=True))
    assert "H_1" in [term.variable.name for term in equation.terms]
    with pytest.warns(RangeWarning, match="T = 1000"):
        equation(fc=50, T=1000)


def test_term_names_do_not_collide_with_input_names(beams):
    X, y = beams[0].set_axis(["H_1", "W_1"], axis=1), beams[1]
    for model in (TanhNetwork(3).fit(X, y), ANFIS(2).fit(X, y)):
        printed = Equation.parse(model.to_equation().text)
        assert printed(H_1=X["H_1"], W_1=X["W_1"]) == pytest.approx(model.predict(X), abs=1e-3 * np.ptp(y))


def test_a_worked_example_gives_every_term_in_order():
    equation = Equation.parse("H_1 = tanh(0.5*a - 1)\nH_2 = tanh(b)\ny = 3*H_1 - H_2")
    steps = worked_example(equation, {"a": 4, "b": 0.5})
    assert list(steps) == ["H_1", "H_2", "y"]
    assert list(steps.values()) == pytest.approx([np.tanh(1), np.tanh(0.5), 3 * np.tanh(1) - np.tanh(0.5)])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestRegressor(2), "RandomForestRegressor cannot"),
        (make_pipeline(PolynomialFeatures(), Ridge()), "PolynomialFeatures cannot"),
        (make_pipeline(MinMaxScaler(clip=True), Ridge()), "clip=False"),
        (make_pipeline(StandardScaler(), GammaRegressor()), "more than apply its weights"),
        (TransformedTargetRegressor(Ridge(), func=np.cbrt, inverse_func=cube), "FunctionTransformer cannot"),
        (make_pipeline(MaxAbsScaler(), FunctionTransformer(np.log), Ridge()), "logarithm after a scaler"),
    ],
)
def test_unsupported_model_is_rejected(model, message, beams):
    X, y = beams
    with pytest.raises(InputError, match=message):
        unfold(model.fit(X, y + 100), X)


def test_a_scikit_learn_model_requires_its_training_inputs(beams):
    with pytest.raises(InputError, match=r"unfold\(model, X\)"):
        unfold(LinearRegression().fit(*beams))

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from gplearn.functions import add2, div2, mul2, sqrt1, sub2
from gplearn.genetic import SymbolicRegressor

import eqgen
from eqgen import Equation, InputError
from eqgen.export import to_python


def generate_ratio_data(low, high, seed=0):
    X = np.random.default_rng(seed).uniform(low, high, (100, 2))
    return X, X[:, 0] / X[:, 1]


def build_gplearn_model(program, X, y):
    model = SymbolicRegressor(population_size=30, generations=1, random_state=0).fit(X, y)
    model._program.program = program
    return model


def test_a_model_on_inputs_near_a_thousandth_is_exported_as_scored_or_refused():
    outcomes = []
    for seed in range(8):
        X, y = generate_ratio_data(0.0003 if seed % 2 else 0.0011, 0.003, seed)
        model = SymbolicRegressor(population_size=200, generations=3, random_state=seed).fit(X, y)
        try:
            equation = eqgen.import_model(model, X, y)
        except InputError as error:
            outcomes.append("guarded" if "protected division" in str(error) else "unproved")
            continue
        outcomes.append("imported")
        exported = {}
        exec(to_python(equation), exported)
        for row, scored in zip(X, model.predict(X), strict=True):
            inputs = {variable.name: row[int(variable.name[1:])] for variable in equation.inputs}
            assert exported["y"](**inputs) == pytest.approx(scored, rel=1e-9)
    assert {"guarded", "imported"} <= set(outcomes)


def test_headers_name_the_equation_and_constants_are_refitted_and_rounded():
    X, ratio = generate_ratio_data(1, 3)
    frame, y = pd.DataFrame(X, columns=["a [mm]", "d [mm]"]), pd.Series(-2.5 * ratio - 4, name="N [kN]")
    equation = eqgen.import_model(build_gplearn_model([sub2, mul2, -0.7, div2, 0, 1, 0.9], X, y), frame, y)
    assert equation(a=2, d=2.5) == pytest.approx(-6)
    assert (equation.target.unit, len(equation.validity)) == ("kN", 3)


def test_refit_repairs_a_model_that_crosses_zero_at_the_smallest_targets():
    X, ratio = generate_ratio_data(1, 3)
    model = build_gplearn_model([sub2, div2, 0, 1, 0.8], X, ratio)
    assert model.predict(X).min() < 0
    assert eqgen.import_model(model, X, ratio - 0.2)(x0=2, x1=2) == pytest.approx(0.8)


def test_the_root_of_a_product_of_two_negatives_is_imported():
    X, y = generate_ratio_data(1, 3)
    model = build_gplearn_model([sqrt1, mul2, sub2, 0, 4.0, sub2, 1, 5.0], X, y)
    assert eqgen.import_model(model, X, model.predict(X))(x0=2, x1=2) == pytest.approx(6**0.5)


def test_a_pole_between_the_tests_is_refused():
    X = np.array([[value, 1.0] for value in (1, 1.2, 1.4, 2.6, 2.8, 3)])
    y = 1 / (X[:, 0] - 2)
    with pytest.raises(InputError, match="proved finite"):
        eqgen.import_model(build_gplearn_model([div2, 1.0, add2, 0, -2.0], X, y), X, y)


def mock_pysr_model(texts, selected_index):
    """The attributes of a fitted PySRRegressor, which cannot be had without Julia."""
    equations = pd.DataFrame({"equation": texts})
    return SimpleNamespace(
        equations_=equations,
        feature_names_in_=np.array(["a", "d"]),
        selection_mask_=None,
        get_best=lambda: equations.iloc[selected_index],
        predict=lambda X, index: Equation.parse(texts[index]).evaluate({"a": X[:, 0], "d": X[:, 1]}),
    )


def test_the_rest_of_a_pysr_front_becomes_alternatives():
    X, ratio = generate_ratio_data(1, 3)
    equation = eqgen.import_model(mock_pysr_model(["3.1", "atan(a)", "(a / d) * 2.93"], 2), X, 3 * ratio)
    assert equation.text == "y = 3*x0/x1"
    assert [alternative.inputs for alternative in equation.alternatives] == [()]


def test_a_model_whose_predictions_differ_from_its_text_is_refused():
    X, y = generate_ratio_data(1, 3)
    model = mock_pysr_model(["a / d"], 0)
    model.predict = lambda X, index: np.minimum(X[:, 0] / X[:, 1], 2)
    with pytest.raises(InputError, match="differs from the model's own predictions"):
        eqgen.import_model(model, X, y)


def test_an_unfitted_model_is_refused():
    with pytest.raises(InputError, match="not been fitted"):
        eqgen.import_model(SymbolicRegressor(), *generate_ratio_data(1, 3))

import math
import re

import numpy as np
import pytest
from numba import njit
from scipy.optimize import least_squares

from eqgen import InputError
from eqgen.expressions import Equation
from eqgen.optimize.templates.fitting import fit_template
from eqgen.optimize.vector_math import exp, ln


def load_nist_problem(path):
    """Return the model, the second starting point, the certified values and deviations, and the data of a NIST file."""
    text = path.read_text()
    response, model = re.search(r"^\s*(y|log\[y\])\s+=(.*?)\+\s+e\s*$", text, re.M | re.S).groups()
    model = " ".join(model.split()).replace("[", "(").replace("]", ")").replace("arctan", "atan")
    parameters = re.findall(r"^\s*(b\d)\s*=\s*\S+\s+(\S+)\s+(\S+)\s+(\S+)", text, re.M)
    names, *rows = text[text.rindex("Data:") + 5 :].splitlines()
    columns = dict(zip(names.split(), np.loadtxt(rows).T, strict=True))
    measured = columns.pop("y")
    hints = [f"{name}={start}" for name, start, _, _ in parameters]
    certified = {name: (float(value), float(deviation)) for name, _, value, deviation in parameters}
    return Equation.parse(model), hints, certified, columns, measured if response == "y" else np.log(measured)


def test_constants_and_standard_errors_match_nist_certified_values(reference_data):
    digits = {}
    for path in sorted((reference_data / "nist").glob("*.dat")):
        model, hints, certified, columns, measured = load_nist_problem(path)
        constants = fit_template(model, columns, measured, relative=False, hints=hints).constants
        ratios = [np.divide((c.estimate, c.standard_error), certified[c.name]) for c in constants]
        digits[path.stem] = -np.log10(np.abs(np.array(ratios) - 1).max(axis=0))
    assert len(digits) == 27
    assert sum(values >= 6 for values, _ in digits.values()) >= 25, digits
    assert sum(errors >= 4 for _, errors in digits.values()) >= 25, digits


@pytest.mark.parametrize(
    "formula",
    [
        "a*x^b + z",
        "min(a*x, b) + max(z, a)",
        "sqrt(a + x)/(b + z)^2",
        "a*exp(-b*x) + ln(a*z) + log10(b*x)",
        "sin(a*x) + cos(b*z) + tan(a*z/4)",
        "tanh(a*x - 1) + abs(b*z - 1)",
        "asin(a*x/5) + acos(b*z/5) + atan(a*b*x)",
    ],
)
def test_fitted_constants_agree_with_scipy(formula):
    random = np.random.default_rng(0)
    columns = {"x": random.uniform(0.2, 2, 300), "z": random.uniform(0.2, 2, 300)}
    model = Equation.parse(formula)

    def predict(constants):
        return model.evaluate({**columns, "a": constants[0], "b": constants[1]})

    measured = predict([0.8, 1.1]) + random.normal(0, 0.01, 300)
    expected = least_squares(lambda constants: predict(constants) - measured, [0.9, 1.0], xtol=1e-14, ftol=1e-14).x
    fitted = fit_template(model, columns, measured, relative=False, hints=["a=0.9", "b=1"])
    assert [constant.estimate for constant in fitted.constants] == pytest.approx(expected, rel=1e-6)


def test_start_outside_the_domain_raises_input_error():
    x = np.arange(1.0, 20)
    with pytest.raises(InputError, match="starting values"):
        fit_template(Equation.parse("ln(x - a)"), {"x": x}, x, relative=False, hints=["a=5"])


def test_vector_exp_and_ln_agree_with_numpy():
    @njit
    def evaluate_both(x, z):
        return np.array([exp(value) for value in x]), np.array([ln(value) for value in z])

    x = np.concatenate([np.linspace(-700, 700, 10001), np.linspace(-1, 1, 10001)])
    exponentials, logarithms = evaluate_both(x, np.exp(x))
    np.testing.assert_allclose(exponentials, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(logarithms, np.log(np.exp(x)), rtol=1e-15)
    assert (exp(-1e4), exp(1e4)) == (0, math.inf)
    assert np.isnan([exp(math.nan), ln(math.nan), ln(-1.0)]).all()

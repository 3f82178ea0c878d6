import numpy as np
import pytest
from scipy.optimize import least_squares

from eqgen import Equation, InputError
from eqgen.expressions import Variable
from eqgen.optimize.templates.fitting import fit_template

RANGES = {"f": (20, 90), "b": (100, 500), "d": (150, 1200), "r": (0.005, 0.03), "T": (20, 1100)}
TEMPLATES = [
    ("k*f^a*b*d", {"k": 1.7e-9, "a": 0.5}),
    ("k*f^a*b^p*d^q", {"k": -2e9, "a": -1.5, "p": 0.3, "q": -2}),
    ("k*f^a*b*d + m*r*b*d^c", {"k": 0.17, "a": 0.5, "m": 60, "c": 1}),
    ("k*exp(-c*T)", {"k": 40, "c": 0.003}),
    ("k*exp(-c/T) + m", {"k": 4e6, "c": 2000, "m": 1e5}),
    ("s = min(1 + sqrt(c/d), m)\ny = k*s*(100*r*f)^a*b*d", {"k": 0.18, "c": 200, "m": 1.8, "a": 1 / 3}),
    ("max(m, 1 - c*(T - 20))", {"m": 0.3, "c": 0.0009}),
    ("k*f*(1 - c*T^a)", {"k": 0.9, "c": 7e-7, "a": 2}),
    ("k/(1 + exp((T - c)/m))", {"k": 1, "c": 600, "m": 120}),
    ("k*max(T - 300, 0)^a + c", {"k": 3, "a": 0.6, "c": 2}),
    ("if(T <= T1, a + p*T, c*T^q)", {"T1": 400, "a": 1, "p": -0.0005, "c": 5000, "q": -1.5}),
    ("if(T <= T1, 1, 1 - c*(T - T1))", {"T1": 400, "c": 0.001}),
    ("if(T < T1, a, T < T2, p - c*T, q)", {"T1": 300, "T2": 800, "a": 1, "p": 1.1, "c": 0.0009, "q": 0.2}),
    ("if(T <= 500, a*ln(600 - T), if(f < f1, c*(T - 500)^q, m))", {"a": 2, "f1": 50, "c": 0.05, "q": 0.7, "m": 3}),
]


def generate_case(text, truth, noise=0.0, seed=0, count=300):
    random = np.random.default_rng(seed)
    columns = {name: random.uniform(*ends, count) for name, ends in RANGES.items()}
    template = Equation.parse(text)
    return template, columns, template.evaluate(columns | truth) * np.exp(random.normal(0, noise, count))


def get_estimates(fitted):
    return {constant.name: constant.estimate for constant in fitted.constants}


def check_coverage(fitted, truth):
    return [constant.interval[0] <= truth[constant.name] <= constant.interval[1] for constant in fitted.constants]


@pytest.mark.parametrize("relative", [True, False])
@pytest.mark.parametrize(("text", "truth"), TEMPLATES)
def test_noiseless_data_give_exact_constants_without_starts(text, truth, relative):
    fitted = fit_template(*generate_case(text, truth), relative=relative)
    assert {constant.name: constant.value for constant in fitted.constants} == truth


@pytest.mark.parametrize(("text", "truth"), TEMPLATES)
def test_noisy_fit_beats_true_constants_and_rounding_adds_under_one_percent(text, truth):
    template, columns, measured = generate_case(text, truth, noise=0.05)
    fitted = fit_template(template, columns, measured, relative=True)

    def compute_error(predicted):
        return np.linalg.norm(np.log(measured / predicted))

    best = compute_error(template.evaluate(columns | get_estimates(fitted)))
    true = compute_error(template.evaluate(columns | truth))
    assert best <= true
    assert compute_error(fitted.equation.evaluate(columns)) <= max(1.01 * best, true * (1 + 1e-12))
    assert all(c.value == 1 / 3 or float(f"{c.value:.3g}") == c.value for c in fitted.constants)


def test_equation_preserves_template_structure_terms_and_units():
    text = "s = 1 + c/d\nV = b*k*s"
    _, columns, measured = generate_case(text, {"k": 0.18, "c": -100})
    equation = fit_template(Equation.parse(text, [Variable("d", "mm")]), columns, measured, relative=True).equation
    assert equation.text == "s = 1 - 100/d\nV = b*0.18*s"
    assert {variable.name: variable.unit for variable in equation.inputs} == {"d": "mm", "b": ""}


def test_lookup_constants_are_preserved():
    template = Equation.parse('k*x*lookup(cooling, "air": 1, "water": 0.8)')
    columns = {"x": np.arange(1.0, 7), "cooling": np.array(["air", "water"] * 3)}
    fitted = fit_template(template, columns, 3 * columns["x"] * ([1, 0.8] * 3), relative=True)
    assert fitted.constants[0].value == 3


@pytest.mark.parametrize(
    ("hints", "low", "high"),
    [
        (["0<=a<=0.4"], [-np.inf, 0, -np.inf], [np.inf, 0.4, np.inf]),
        (["a>2/3", "c ≥ 0"], [-np.inf, 2 / 3, 0], [np.inf] * 3),
        (["1>k", "a=0.3", "1>a>0"], [-np.inf, 0, -np.inf], [1, 1, np.inf]),
    ],
)
def test_bounded_and_weighted_constants_agree_with_scipy(hints, low, high):
    template, columns, measured = generate_case("k*f^a + c", {"k": 2, "a": 0.5, "c": 3}, noise=0.01)
    weights = columns["b"] / 300
    fitted = fit_template(template, columns, measured, relative=False, weights=weights, hints=hints)
    expected = least_squares(
        lambda c: np.sqrt(weights) * (c[0] * columns["f"] ** c[1] + c[2] - measured),
        np.clip([2, 0.5, 3], low, high),
        bounds=(low, high),
        xtol=1e-14,
        ftol=1e-14,
    )
    assert list(get_estimates(fitted).values()) == pytest.approx(expected.x, rel=1e-5)
    assert [constant.on_bound for constant in fitted.constants] == list(expected.active_mask != 0)
    for constant, lower, upper in zip(fitted.constants, low, high, strict=True):
        assert lower <= min(constant.value, *constant.interval) <= max(constant.value, *constant.interval) <= upper


@pytest.mark.parametrize(("condition", "expected"), [("T <= c", 400), ("T < c", 500), ("c > T", 500)])
def test_breakpoint_is_the_roundest_number_with_the_same_partition(condition, expected):
    T = np.repeat(np.arange(100.0, 900, 100), 3)
    fitted = fit_template(Equation.parse(f"if({condition}, a, p)"), {"T": T}, np.where(T < 450, 1, 0.6), relative=True)
    constant = fitted.constants[0]
    assert (constant.value, constant.interval, constant.standard_error) == (expected, (400, 500), None)


def test_intervals_have_95_percent_coverage():
    truth = {"k": 0.2, "a": 0.5, "q": 0.8}
    trials = (generate_case("k*f^a*d^q", truth, 0.2, seed, count=15) for seed in range(300))
    coverage = np.mean([check_coverage(fit_template(*trial, relative=True), truth) for trial in trials], axis=0)
    assert coverage == pytest.approx(0.95, abs=0.03)


def test_intervals_are_robust_to_correlation_within_groups():
    truth, template, groups = (
        {"k": 0.2, "a": 0.5},
        Equation.parse("k*f^a"),
        np.repeat(np.arange(10), np.arange(3, 33, 3)),
    )
    grouped_coverage, independent_coverage = [], []
    for random in map(np.random.default_rng, range(200)):
        f = random.uniform(20, 90, 10)[groups] * random.uniform(0.9, 1.1, len(groups))
        measured = 0.2 * f**0.5 * np.exp(random.normal(0, 0.15, 10)[groups] + random.normal(0, 0.1, len(groups)))
        fitted = fit_template(template, {"f": f}, measured, relative=True, groups=groups)
        grouped_coverage.append(check_coverage(fitted, truth))
        independent_coverage.append(check_coverage(fit_template(template, {"f": f}, measured, relative=True), truth))
    assert np.mean(grouped_coverage) == pytest.approx(0.95, abs=0.035)
    assert np.mean(independent_coverage) < 0.7
    assert fitted.constants[0].basis == "cluster-robust over 10 studies"


def test_too_few_groups_are_reported_as_independent():
    fitted = fit_template(*generate_case("k*f", {"k": 2}, 0.1), relative=True, groups=np.arange(300) % 3)
    assert "independent" in fitted.constants[0].basis


@pytest.mark.parametrize(
    ("text", "hints", "message"),
    [
        ("k*a*f^c", [], "cannot tell k and a apart"),
        ("k*fc^a*f", [], "cannot tell k, fc and a apart"),
        ("if(f < 500, k*f, c)", [], "no test depends on c"),
        ("2*f", [], "no constant to fit"),
        ("if(c*f < 50, k, a)", [], "must stand alone"),
        ("k*sqrt(-f)", [], "starting values"),
        ("k*f + c*ln(max(f - 50, 0))", [], "logarithm of zero"),
        ("k*f", ["f=1"], "no constant f"),
        ("k*f", ["k"], "cannot be read"),
        ("k*f", ["k=0,5"], "cannot be read"),
        ("k*f", ["0<k>1"], "cannot be read"),
        ("k*f", ["k>2", "k<1"], "nothing to fit"),
        ("k*f", ["k=3", "k<1"], "outside its bounds"),
        ("k*f", ["k=3", "k=1"], "second start"),
    ],
)
def test_invalid_template_or_hint_raises_input_error(text, hints, message):
    _, columns, measured = generate_case("k*f", {"k": 2}, 0.1)
    with pytest.raises(InputError, match=message):
        fit_template(Equation.parse(text), columns, measured, relative=True, hints=hints)

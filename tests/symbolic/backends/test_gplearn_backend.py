import numpy as np
import pytest
from gplearn.genetic import SymbolicRegressor

from eqgen import InputError
from eqgen.core.cancellation import CancellationToken, CancelledError, active_token
from eqgen.data.dataset import Dataset
from eqgen.expressions import Symbol, Variable, evaluate
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.backends.gplearn_backend import convert_program
from eqgen.symbolic.backends.job import canonicalize_verified, make_input_symbols
from eqgen.symbolic.backends.runner import run_backend
from eqgen.symbolic.canonical.conversion import ExpressionBuilder
from eqgen.symbolic.canonical.template import SearchTemplate
from eqgen.symbolic.search.space import SearchSpace, SearchSpec

ALL_FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "log", "abs", "neg", "inv", "max", "min", "sin", "cos", "tan")
SMALL_RUN = {"population_size": 200, "generations": 4}


def make_strains():
    random = np.random.default_rng(0)
    inputs = np.array([random.uniform(0.0003, 0.003, 150), random.uniform(0.0003, 0.003, 150)])
    return inputs, 40 * inputs[0] / inputs[1]


@pytest.mark.parametrize(("low", "high"), [(0.0003, 0.003), (-2, 2), (0.5, 3)])
def test_converted_programs_match_gplearn_or_raise(low, high):
    X = np.random.default_rng(0).uniform(low, high, (60, 2))
    model = SymbolicRegressor(population_size=300, generations=1, function_set=ALL_FUNCTIONS, random_state=0)
    builder, converted_count = ExpressionBuilder([Symbol("x0"), Symbol("x1")], {}, [[], []]), 0
    for program in model.fit(X, X[:, 0])._programs[0]:
        try:
            expression, values = convert_program(program, X, make_input_symbols(2))
            term = canonicalize_verified(expression, X.T, values)
        except ValueError:
            continue
        converted_count += 1
        actual = evaluate(builder.build_expression(term), {"x0": X[:, 0], "x1": X[:, 1]})
        assert actual == pytest.approx(program.execute(X), rel=1e-6, abs=1e-12), program
    assert 100 < converted_count < 300


@pytest.mark.parametrize("relative", [True, False])
def test_ratio_of_small_inputs_is_recovered(relative):
    inputs, target = make_strains()
    problem = LeastSquaresProblem(inputs, target, relative)
    dataset = Dataset.from_matrix((Variable("e"), Variable("e_0")), Variable("y"), problem.inputs.T, problem.target)
    space = SearchSpace(dataset, SearchSpec(SearchTemplate.from_dataset(dataset), 20))
    terms = run_backend("gplearn", problem, 20, None, 1, 0, SMALL_RUN)
    assert space.finalize(terms[-1], problem).equation.text == "y = 40*e/e_0"


def test_zero_weight_rows_are_ignored():
    inputs, target = make_strains()
    weights = (np.arange(150) < 50).astype(float)
    problem = LeastSquaresProblem(inputs, np.where(weights, target, 1e4 * inputs[1]), True, weights)
    best = run_backend("gplearn", problem, 20, None, 1, 0, SMALL_RUN)[-1]
    assert (best.coefficient, dict(best.factors)) == (pytest.approx(40), {0: 1, 1: -1})


def test_same_seed_gives_the_same_expressions():
    inputs, target = make_strains()
    problem = LeastSquaresProblem(inputs, np.log(1 + target), True)
    first, again, other = (run_backend("gplearn", problem, 20, None, 1, seed, SMALL_RUN) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("options", [{"populaton_size": 9}, {"function_set": ["add", "power"]}])
def test_invalid_option_is_named(options):
    with pytest.raises(InputError, match=r"populaton_size|power"):
        run_backend("gplearn", LeastSquaresProblem(*make_strains(), True), 20, None, 1, 0, options)


def test_cancellation_stops_the_evolution():
    token = CancellationToken()
    token.cancel()
    with active_token.set(token), pytest.raises(CancelledError):
        run_backend("gplearn", LeastSquaresProblem(*make_strains(), True), 20, None, 1, 0, {"generations": 10**6})

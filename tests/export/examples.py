"""Synthetic equations of every kind, with input rows and the results that every export must reproduce."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from eqgen.expressions import Call, Equation, Variable, evaluate, parse_condition, walk
from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.validity.conditions import split_condition
from eqgen.surrogates import ANFIS, TanhNetwork, unfold
from tests.expressions.random_equations import generate_random_equation, generate_random_rows

ROW_COUNT = 8
RANDOM_EXAMPLE_COUNT = 60
SPECIAL_TEXTS = [
    '"""',
    "'''",
    "ends in \\",
    'ends in "',
    "ends in _",
    "\\N{x} \\u12",
    'two\nlines\r"""\nraise SystemExit',
    "\n>>> 1/0",
    "50% & up_ #1 $ ~ ^ ] }",
    "\\input{x}",
    "<script>",
    "</script><!--",
    "=1+1",
    "*/ stop /* ??/",
    "[a](b) | *c* `d`",
    "强度 ρ µm ℃ \u2028\x1b😀",
    "a long header " * 30,
    "\\" * 300,
]
CONFLICTING_NAMES = [
    "d D T t E e",
    "fc1 d50 R C A1 R1C1 XFD1",
    "end do int double function case new var Dim To Not Rem Name lambda_",
    "exp log min max pow Abs Sqr NaN Inf Math size pi M_E NULL",
    "outside extrapolate failed eq_min predict_y value input k_1 A_1",
    " ".join(f"{'a_long_name_' * 6}{last}" for last in "ab"),
]
GUARDED_TERM = "y = if(T > 0, k, T > -2, 1, if(a > 2, 5, 6)); k = ln(T)"  # k is undefined only where it is not used.
# Formulas whose precedence or domain rules differ between languages.
EDGE_CASE_FORMULAS = [
    "y = -a^2 + (-a)^2 + 2^a^0.5 + a^-2 - (a - d) + 200*200*a/d/3 + 1/2*T^3",
    GUARDED_TERM,
    "y = asin(T/5) + acos(T/5) + tanh(d) + tanh(1e-9*a)*1e9 + log10(d) + atan(T)",
    "y = max(sqrt(T), 1) + min(1, ln(T))",
    "y = 42",
]


@dataclass(frozen=True)
class Example:
    equation: Equation
    rows: dict

    @property
    def expected(self):
        return self.equation.evaluate(self.rows)

    @property
    def outside(self):
        return self.equation.outside(self.rows)

    @cached_property
    def steps(self):
        """Each operation, with its value and those of its operands."""
        columns = evaluate_terms(self.equation.terms, self.rows)
        parts = [part.expression for part in (*self.equation.definitions, *self.equation.validity)]
        nodes = [node for part in parts for node in walk(part) if isinstance(node, Call) and not is_condition(node)]
        return [(node.operator, [evaluate(part, columns) for part in (node, *node.operands[:2])]) for node in nodes]

    @property
    def is_well_posed(self):
        """False for rows with a trigonometric function of a huge angle, whose last bit decides the result."""
        huge = [abs(values[1]) > 1e4 for operator, values in self.steps if operator in ("sin", "cos", "tan")]
        return ~np.any([np.zeros(ROW_COUNT, bool), *huge], axis=0)

    @property
    def is_spreadsheet_safe(self):
        """The rows in which no step is infinite, undefined, 0^0 or a power that underflows: errors in a spreadsheet."""
        if self.equation == Equation.parse(GUARDED_TERM):
            return np.ones(ROW_COUNT, bool)
        finite = [np.isfinite(values[0]) for _, values in self.steps]
        powers = [
            np.where(values[1] == 0, values[2] != 0, values[0] != 0)
            for operator, values in self.steps
            if operator == "^"
        ]
        return np.all([np.ones(ROW_COUNT, bool), *finite, *powers], axis=0)

    def get_arguments(self, row):
        return [self.rows[variable.name].tolist()[row] for variable in self.equation.inputs]

    def assert_matches(self, results, outside, rows=True):
        message, rows = self.equation.text[:2000], rows & self.is_well_posed
        np.testing.assert_allclose(np.array(results, float)[rows], self.expected[rows], rtol=1e-9, err_msg=message)
        assert np.array(outside, bool)[rows].tolist() == self.outside[rows].tolist(), message


def build_special_text_equation(text):
    """Return an equation with `text` as header, unit, description, caution, note and a level in its conditions."""
    variables = [Variable("y", text, text), Variable("x", text, description=text), Variable("kind", header=text)]
    level = text.replace('"', '""')
    equation = Equation.parse(f'y = x*lookup(kind, "{level}": 2, "plain": 3, "Plain": 5)', variables)
    condition = parse_condition(f'(kind != "{level}" or x > 4) and not 6 < x < 7 and other == "{level}"')
    conditions = split_condition(condition, [*variables, Variable("other", text, text)])
    equation = replace(equation, conditions=conditions, cautions=(text,), notes=(text,))
    return equation.with_validity({"x": np.array([1.0, 9.0])})


@cache
def build_unfolded_examples():
    """Return a network of 15 inputs, one of two layers, and an ANFIS of 125 rules."""
    X = np.random.default_rng(0).uniform(1, 9, (700, 15)) * np.logspace(-2, 3, 15)
    y = np.sin(X[:, 0] * 50) + np.sqrt(X[:, 1] * X[:, 2]) + 3
    models = [(TanhNetwork(6), 15, 60), (TanhNetwork((4, 3)), 3, 60), (ANFIS(5, start="grid", max_epochs=0), 3, 700)]
    return [
        Example(unfold(model.fit(X[:n, :width], y[:n])), {f"x{i}": X[:ROW_COUNT, i] * 1.1 for i in range(width)})
        for model, width, n in models
    ]


@cache
def build_examples():
    examples = [
        Example(
            generate_random_equation(seed).with_validity(generate_random_rows(seed, 12)),
            generate_random_rows(seed + 1, ROW_COUNT),
        )
        for seed in range(RANDOM_EXAMPLE_COUNT)
    ]
    examples += [Example(Equation.parse(formula), generate_random_rows(0, ROW_COUNT)) for formula in EDGE_CASE_FORMULAS]
    for text in SPECIAL_TEXTS:
        levels = np.resize(np.array([text, "plain", "Plain"]), ROW_COUNT)
        examples.append(
            Example(build_special_text_equation(text), {"x": np.linspace(0, 10, ROW_COUNT), "kind": levels})
        )
    for names in map(str.split, CONFLICTING_NAMES):
        rows = dict(zip(names, np.random.default_rng(0).uniform(1, 2, (len(names), ROW_COUNT)), strict=True))
        parts = " + ".join(f"{weight}*`{name}`" for weight, name in enumerate(names[1:], start=2))
        equation = Equation.parse(f"{names[0]} = min(sqrt(abs({parts})), 99)^1.5*exp(ln(`{names[-1]}`))")
        examples.append(Example(equation.with_validity({name: values[:5] for name, values in rows.items()}), rows))
    return [*examples, *build_unfolded_examples()]

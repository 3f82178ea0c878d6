import re

import numpy as np
import pytest

from eqgen.core.errors import InputError
from eqgen.export import annotated
from eqgen.export.clause import build_clause
from eqgen.export.document import Grid, Math, UnitLabel
from eqgen.export.languages.latex import LATEX_PACKAGES, render_latex_table, to_latex_clause
from eqgen.expressions import Equation, Variable
from tests.export.examples import build_examples, build_unfolded_examples
from tests.expressions.random_equations import generate_random_equation, generate_random_rows

SUM = " + ".join(f"{0.123 * number:.3f}*W_{number}" for number in range(1, 25))
LONG_FORMULAS = [
    f"y = exp({SUM})/({SUM})^0.3",
    f"y = if({SUM} > 1, {SUM}, 2)",
    "y = " + "*".join(f"(x_{number}/M_{number})^0.27" for number in range(20)),
    f"y = min({', '.join(f'W_{number}' for number in range(125))})",
    "ρ = f'c^2*`W/B`^2*强度*`28 d`*`g''c`^2*λ*Δt*`50%`*`Cement component one in the mixture as it was weighed`",
    f"y = if({' or '.join(f'(W_{number} > 1.5 and not T < {number})' for number in range(6))}, 1, 2)",
    'y = lookup(kind, "[a": 1, "*b": 2)',
]
UNITS = ["kg/m^3", "kN*m", "°C", "°", "%", "µm", "1/°C", "W/m/K", "MPa^0.5", "m^(1/3)", "blows per foot", "-"]


def run_pdflatex(run, name):
    log = run("pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", name)
    assert not re.findall(r"Overfull.*\n.*", log)


def test_clauses_compile_with_no_overfull_box_on_the_narrowest_standard_page(run, tmp_path):
    equations = [example.equation for example in build_examples()[30:]]
    equations += [
        generate_random_equation(seed, depth=5).with_validity(generate_random_rows(seed)) for seed in range(25)
    ]
    equations += map(Equation.parse, LONG_FORMULAS)
    equations += [Equation.parse("y = 2*x", [Variable("x", unit)]) for unit in UNITS]
    for number, equation in enumerate(equations):
        (tmp_path / f"e{number}.tex").write_text(to_latex_clause(equation), encoding="ascii")
    body = [rf"\input{{e{number}}}" for number in range(len(equations))]
    body.append(render_latex_table(Grid(["50% & up_", Math("R^2")], [["\\input{x} " * 20, UnitLabel("kN")]], "pr")))
    document = [r"\documentclass[12pt]{article}", LATEX_PACKAGES, r"\begin{document}", *body, r"\end{document}"]
    (tmp_path / "guide.tex").write_text("\n".join(document), encoding="ascii")
    run_pdflatex(run, "guide.tex")


def test_a_clause_also_compiles_alone(run, tmp_path):
    (tmp_path / "alone.tex").write_text(to_latex_clause(Equation.parse("y = 2*x")), encoding="ascii")
    run_pdflatex(run, "alone.tex")
    assert (tmp_path / "alone.pdf").stat().st_size


def test_the_clause_gives_the_equation_units_constants_range_and_a_worked_example():
    variables = [Variable("f_c", "MPa", description="strength"), Variable("W", "kg/m^3"), Variable("C", "kg/m^3")]
    tests = {"W": np.array([150.0, 150.0]), "C": np.array([500.0, 500.0])}
    equation = Equation.parse('f_c = 20/r*lookup(cure, "air": 0.9, "wet": 1); r = W/C', variables)
    text = to_latex_clause(equation.with_validity(tests))
    for part in [
        r"f_{c} = \frac{20}{r}\,k_{1}",
        r"r &= \frac{W}{C}",
        r"air & $0.9$",
        r"strength, in \si{MPa}",
        r"\si{kg/m^{3}}",
        r"$W/C$ & $0.3$ & $0.3$",
        r"\frac{150}{500} = 0.3",
        r"$f_{c} = 60$",
    ]:
        assert part in text


def test_a_networks_table_of_weights_reproduces_it():
    example = build_unfolded_examples()[0]
    tables = [
        block for block in build_clause(example.equation) if isinstance(block, Grid) and Math("i") in block.header
    ]
    weights = np.hstack([[[float(cell.latex) for cell in row[1:]] for row in table.rows] for table in tables])
    units = np.tanh(weights[0] + np.column_stack(list(example.rows.values())) @ weights[1:])
    output = Equation.parse(example.equation.text.splitlines()[-1])
    results = output.evaluate({f"H_{number}": values for number, values in enumerate(units.T, start=1)})
    np.testing.assert_allclose(results, example.expected, rtol=1e-9)


def test_users_text_is_escaped(special_text_equations):
    clauses = "".join(map(to_latex_clause, special_text_equations))
    assert r"\input" not in clauses
    assert r"50\% \& up\_ \#1 \$" in clauses


def test_users_set_a_symbols_latex_and_description():
    equation = annotated(Equation.parse("y = 2*s"), {"s": r"\bar{\sigma}_{\mathrm{cp}}"}, {"s": "axial stress"})
    assert r"$\bar{\sigma}_{\mathrm{cp}}$ & axial stress" in to_latex_clause(equation)


@pytest.mark.parametrize("latex", [r"\input{x}", "x}{", "$x$", "^^5cinput", "x_", "<script>", "x%"])
def test_a_symbols_latex_can_only_draw_a_symbol(latex):
    with pytest.raises(InputError, match="The LaTeX for x"):
        to_latex_clause(Equation.parse("y = 2*x", [Variable("x", latex=latex)]))

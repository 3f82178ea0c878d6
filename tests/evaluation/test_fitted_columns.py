"""A saved equation supplies the names and units of the table that it was fitted to. The tests are synthetic."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import Equation, InputError, Variable
from eqgen.export.table_workbook import build_table_workbook
from eqgen.expressions.validity.domain import TrainingSet

RHO, MODULUS = np.linspace(0.2, 3, 20), np.linspace(190, 30, 20)
FRAME = pd.DataFrame({"ratio": RHO, "Ef (MPa)": MODULUS, "Vexp (kN)": 1.1 * RHO * MODULUS})
"""The ratio is in %, and the modulus in GPa despite its header."""


@pytest.fixture
def equation():
    variables = [Variable("V", "kN", "Vexp (kN)"), Variable("rho", "%", "ratio"), Variable("E", "GPa", "Ef (MPa)")]
    tests = TrainingSet.from_columns({"rho": RHO[5:], "E": MODULUS[5:]}, 1.1 * RHO[5:] * MODULUS[5:])
    return Equation.parse("V = rho*E", variables).with_training_set(tests)


@pytest.mark.parametrize(("target", "where"), [("V", "E < 100"), ("Vexp", "Ef < 100")])
def test_fitted_table_needs_no_units_and_accepts_either_name(equation, target, where, tmp_path):
    equation.save(path := tmp_path / "equation.json")
    (verdict,) = eqgen.check(FRAME, target, [path], where=where).verdicts
    assert verdict.overall.scores.mean == pytest.approx(1.1)


def test_workbook_reads_the_fitted_units(equation):
    _, notes = build_table_workbook(equation, eqgen.read_table(FRAME))
    assert any("ratio [%] and Ef [GPa] as in the fit" in note for note in notes)


def test_stated_unit_is_kept(equation):
    (verdict,) = eqgen.check(eqgen.read_table(FRAME, units={"ratio": "-"}), "V", [equation]).verdicts
    assert verdict.overall.scores.mean == pytest.approx(0.011)


def test_other_values_under_the_same_headers_do_not_inherit_a_unit(equation):
    with pytest.raises(InputError, match="does not state the unit"):
        eqgen.check(FRAME.assign(ratio=RHO / 100), "Vexp", [equation])

from dataclasses import replace

import openpyxl
import pytest
from typer.testing import CliRunner

from eqgen.cli import app
from eqgen.core.errors import InputError
from eqgen.expressions import Equation, Variable


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = [Variable("V", "kN"), Variable("d", "mm")]
    shorter = Equation.parse("V = 7*d", variables)
    replace(Equation.parse("V = 2*d^1.5", variables), alternatives=(shorter,)).save("equation.json")
    return tmp_path


def run_export(*arguments, charset="utf-8"):
    return CliRunner(charset=charset).invoke(app, ["export", *arguments], catch_exceptions=False)


def test_a_formula_goes_to_standard_output_and_runs():
    module = {}
    exec(run_export("V = 2*d", "--to", "Python", "--unit", "d=mm").stdout, module)
    assert module["V"](d=4) == 8
    assert "d: mm" in module["V"].__doc__


def test_size_takes_another_equation_from_the_front():
    assert "V = 7.0 * d;" in run_export("equation.json", "--to", "c", "--size", "3").stdout


def test_symbols_and_descriptions_reach_a_windows_console_as_utf_8():
    options = ["--to", "md", "--latex", "d=d_{v}", "--describe", "d=深さ"]
    assert "| $d_{v}$ | 深さ, in mm |" in run_export("equation.json", *options, charset="cp1252").stdout_bytes.decode()


def test_a_clause_does_not_explain_a_symbol_by_its_own_header():
    variables = [Variable("Ef", "GPa", "Ef(Gpa)"), Variable("f", "N/mm^2", "f [N/mm2]"), Variable("d", "mm", "depth")]
    Equation.parse("V = Ef*f*d", variables).save("typed.json")
    clause = run_export("typed.json", "--to", "md").stdout
    assert clause.count("tabulated as") == 1 and "tabulated as depth" in clause


def test_out_accepts_a_file_or_a_directory(directory):
    run_export("equation.json", "--to", "octave", "--out", "code")
    run_export("equation.json", "--to", "fortran", "--out", "code/shear.f")
    run_export("equation.json", "--to", "excel")
    assert all((directory / name).is_file() for name in ("code/predict_V.m", "code/shear.f", "equation.xlsx"))


def test_the_workbook_lists_the_tests_in_the_equations_units(directory):
    (directory / "tests.csv").write_text("d [m],V [N]\n0.1,1000000\n0.4,8000000\n", encoding="utf-8")
    assert "Converted d" in run_export("equation.json", "--to", "excel", "--data", "tests.csv").stderr
    rows = list(openpyxl.load_workbook("equation.xlsx", data_only=True)["Tests"].iter_rows(values_only=True))
    assert rows[1][:5] == pytest.approx((2, 100, 1000, 2000, 0.5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("equation.json --to cobol", "Choose one of: c, excel, fortran"),
        ("equation.json --to c --size 4", "Choose 3 or 5"),
        ("y=x --to c --size 4", "Only the equation.json"),
        ("equation.json --to c --out equation.json", "an input of this run"),
        ("equation.json --to c --unit d=m", "constants are for d in mm"),
        ("equation.json --to c --data tests.csv", "Only a workbook"),
        ("equation.json --to tex --latex h=x", 'no symbol "h"'),
        ("equation.json --to tex --describe depth", "needs a name"),
    ],
)
def test_invalid_input_raises_an_error_with_a_remedy(arguments, message):
    with pytest.raises(InputError, match=message):
        run_export(*arguments.split())

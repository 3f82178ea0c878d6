"""An equation carries its condition, its ledger, its cautions and its tests into every file and command."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import eqgen
from eqgen import Equation, RangeWarning
from eqgen.data.provenance import attach_dataset
from eqgen.export.table_workbook import build_table_workbook
from eqgen.surrogates import TanhNetwork, unfold

pytestmark = pytest.mark.usefixtures("small_forests")

LANGUAGES = ["python", "c", "fortran", "matlab", "javascript", "vba", "latex", "markdown", "excel"]
INPUTS = ["b [mm]", "d [mm]", "f [MPa]"]
SCATTER = {"f": 0.15}


def simulate_beams():
    """Synthetic tests from 12 studies. Tees are 35% stronger, and no beam is both deep and of strong concrete."""
    rng, row_count = np.random.default_rng(0), 240
    b, d, f = rng.uniform([150, 200, 20], [400, 900, 90], (row_count, 3)).T
    f = np.where(d > 350, 20 + (f - 20) / 6, f)
    shape = np.resize(["tee", "rect"], row_count)
    shear = 0.002 * b * d**0.8 * f**0.5 * np.where(shape == "tee", 1.35, 1) * rng.lognormal(0, 0.05, row_count)
    columns = {"source": [f"Lab {row // 20}" for row in range(row_count)], "shape": shape, "E [GPa]": 200}
    return pd.DataFrame(columns | dict(zip(INPUTS, (b, d, f), strict=True)) | {"V [kN]": shear})


@pytest.fixture(scope="module")
def beams():
    return simulate_beams()


@pytest.fixture(scope="module")
def equation(beams, tmp_path_factory):
    """As it is read back from its file."""
    ledger = {"exclude": [{"rows": [1, 3], "reason": "Anchorage slipped"}]}
    options = {"form": "k*b*d^p*sqrt(f)", "where": 'shape == "tee"', "n_jobs": 1}
    path = tmp_path_factory.mktemp("limits") / "equation.json"
    eqgen.fit(beams, "V", ledger=ledger, **options).equation.save(path)
    return Equation.load(path)


@pytest.fixture(scope="module")
def design(beams, equation):
    return eqgen.calibrate(beams, "V", equation, scatter=SCATTER).design


@pytest.fixture(scope="module")
def unreliable(beams):
    noise = beams.assign(**{"V [kN]": np.random.default_rng(1).lognormal(5, 0.2, len(beams))})
    return noise, eqgen.fit(noise, "V", form="k*b^p*sqrt(f)", n_jobs=1).equation


def export_text(equation, language):
    content = eqgen.export_equation(equation, language)
    if isinstance(content, bytes):
        content = zipfile.ZipFile(io.BytesIO(content)).read("xl/sharedStrings.xml").decode()
    return " ".join(word for word in content.split() if word not in "*!%'")


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_export_states_the_condition_the_ledger_and_the_cautions(equation, design, unreliable, language):
    for text in (export_text(equation, language), export_text(design, language)):
        assert "tee" in text.split("only")[1 + (language in ("latex", "markdown"))]
        assert "Anchorage slipped" in text
    assert "no margin of safety" in export_text(equation, language)
    assert "no margin of safety" not in export_text(design, language)
    assert "Do not rely on this equation" in export_text(unreliable[1], language)


@pytest.mark.parametrize("name", ["equation", "design"])
def test_predict_flags_the_cases_that_break_the_condition(beams, request, name):
    prediction = eqgen.predict(request.getfixturevalue(name), beams[4:])
    assert prediction.outside.tolist() == (beams["shape"][4:] == "rect").tolist()
    assert 'outside shape == "tee"' in prediction.list_flags()[1]


def test_a_condition_is_checked_if_its_value_is_given_and_named_if_not(equation):
    case = {"b": 300, "d": 300, "f": 40}
    assert any('shape == "tee", which was not checked' in note for note in eqgen.predict(equation, values=case).notes)
    assert eqgen.predict(equation, values=case | {"shape": "tee", "E": "200000 MPa"}).list_flags() == [""]
    assert eqgen.predict(equation, values=case).list_flags() == ['not checked: shape == "tee"']
    assert eqgen.predict(equation, values=case | {"shape": "tee", "E": 70}).list_flags() == ["outside E == 200"]
    with pytest.warns(RangeWarning, match="tee"):
        equation(**case, shape="rect")


@pytest.mark.parametrize("order", [1, -1], ids=["as fitted", "reversed"])
def test_check_and_calibrate_apply_the_condition_and_the_ledger(beams, equation, order):
    assert eqgen.check(beams[::order], "V", equation).to_dict()["rows"]["used"] == 118
    assert eqgen.calibrate(beams[::order], "V", equation).factors.steps.n == 118


def test_tests_that_all_break_the_condition_are_scored_as_outside_the_range(beams, equation):
    assert eqgen.check(beams, "V", equation, where='shape == "rect"').verdicts[0].outside.scores.n == 120


def test_the_studies_of_a_fit_still_count_where_the_table_has_lost_their_names(beams, equation):
    assert eqgen.calibrate(beams.drop(columns="source"), "V", equation).factors.new_study.studies == 12


def test_the_condition_of_a_calibration_is_converted_to_the_equations_symbols_and_units(beams):
    variables = [
        eqgen.Variable("V", "kN"),
        eqgen.Variable("b", "mm"),
        eqgen.Variable("d", "m"),
        eqgen.Variable("f", "MPa"),
    ]
    reference = Equation.parse("V = 0.5*b*d^0.8*sqrt(f)", variables)
    design = eqgen.calibrate(beams, "V", reference, scatter=SCATTER, where="d < 400 or d > 600").design
    cases = {"b": np.full(3, 300), "d": np.array([0.3, 0.5, 0.7]), "f": np.full(3, 25)}
    assert design.outside(cases).tolist() == [False, True, False]
    assert design.in_units({"d": "cm"}).outside(cases | {"d": 100 * cases["d"]}).tolist() == [False, True, False]


def test_new_tests_that_cannot_be_checked_against_the_condition_give_no_equation(beams, equation):
    calibration = eqgen.calibrate(beams.drop(columns="shape"), "V", equation, scatter=SCATTER)
    assert calibration.characteristic is None and "does not show which tests" in calibration.withheld[0]


def test_the_condition_of_an_equation_that_is_only_matched_does_not_select_the_tests(beams, equation):
    assert eqgen.calibrate(beams, "V", "0.002*b*d^0.8*sqrt(f)", match=equation).factors.steps.n == len(beams)


def test_a_condition_on_the_result_limits_predictions_and_hides_no_weak_test(beams):
    equation = attach_dataset(
        Equation.parse("V = 0.0024*b*d^0.8*sqrt(f)"), eqgen.read_table(beams).tests("V", where="V > 400")
    )
    prediction = eqgen.predict(equation, beams)
    is_strong = prediction.values > 400
    assert prediction.outside[~is_strong].all()
    weak = beams.assign(**{"V [kN]": beams["V [kN]"] / 10})
    assert eqgen.calibrate(weak, "V", equation).factors.steps.n == is_strong.sum()
    design = eqgen.calibrate(beams, "V", replace(equation, training_set=None), scatter=SCATTER).design
    assert design.with_conditions_as_bounds().outside(prediction.columns).tolist() == (~is_strong).tolist()


@pytest.mark.parametrize("where", ['shape != "rect"', 'legs != "2"', "legs != 2"])
def test_a_level_that_no_test_had_is_flagged(beams, where):
    table = beams.assign(legs=np.resize([1, 2, 3, 2], len(beams)))
    equation = attach_dataset(Equation.parse("V = b*legs"), eqgen.read_table(table).tests("V", where=where))
    cases = pd.DataFrame({"b": table["b [mm]"][0], "shape": ["tee", "box", "tee"], "legs": [1, 1, 2]})
    assert eqgen.predict(equation, cases).outside.tolist() == [False, True, "legs" in where]


def test_a_design_equation_holds_only_for_the_levels_that_were_calibrated(beams):
    reference = 'V = 0.002*b*d^0.8*sqrt(f)*lookup(shape, "tee": 1.35, "rect": 1)'
    design = eqgen.calibrate(beams[::2], "V", reference, scatter=SCATTER).design
    assert design.outside({"b": 300, "d": 300, "f": 40, "shape": np.array(["tee", "rect"])}).tolist() == [False, True]


@pytest.mark.parametrize(("where", "is_outside"), [("a/d >= 2.5", False), ("a/d > 2.5", True)])
def test_a_ratio_on_its_limit_stays_on_one_side_in_any_unit(where, is_outside):
    d = np.arange(200.0, 260)
    table = pd.DataFrame({"d [mm]": d, "a [mm]": d * np.resize([2.5, 4], 60), "V [kN]": d})
    tests = eqgen.read_table(table).tests("V", where=where)
    equation = attach_dataset(Equation.parse("V = d*d/a", tests.inputs).with_validity(tests.input_columns), tests)
    assert set(eqgen.predict(equation.in_units({"mm": "in"}), table[2:58:2]).outside) == {is_outside}


def test_a_caution_reaches_the_file_predict_and_calibrate(unreliable, tmp_path):
    noise, equation = unreliable
    equation.save(path := tmp_path / "equation.json")
    assert json.loads(path.read_text(encoding="utf-8"))["cautions"][0].startswith("Do not rely on this equation")
    assert all("Do not rely" in flag for flag in eqgen.predict(path, noise).frame()["flag"])
    calibration = eqgen.calibrate(noise, "V", path, scatter=SCATTER)
    assert calibration.characteristic is None and "Do not rely" in calibration.withheld[0]


def test_the_formulas_of_train_and_trends_carry_the_condition_too(beams):
    options = {"where": 'shape == "tee"', "inputs": "b,d,f"}
    formula = eqgen.train(beams, "V", ["linear"], split=eqgen.SplitPlan(), **options).trials["linear"].formula
    assert eqgen.calibrate(beams, "V", formula, scatter=SCATTER).to_dict()["basis"] == "fitted"
    for equation in (formula, eqgen.trends(beams, "V", "linear", **options).joint):
        assert [condition.text for condition in equation.conditions] == ['shape == "tee"', "E == 200"]


@pytest.mark.parametrize("units", [{"mm": "mm"}, {"mm": "in", "MPa": "psi"}])
def test_a_case_inside_every_bound_but_unlike_any_test_is_flagged(beams, equation, design, units):
    cases = pd.DataFrame([[300, 850, 80], [300, 850, 25], [300, 260, 80]], columns=INPUTS).assign(Shape="tee")
    for member in (equation.in_units(units), design.in_units(units)):
        assert eqgen.predict(member, cases).list_flags() == ["unlike any test, although inside each limit", "", ""]


def test_no_test_of_a_large_table_is_unlike_the_others():
    X = pd.DataFrame(np.random.default_rng(0).lognormal(0, 1, (12_000, 6)), columns=list("uvwxyz"))
    equation = unfold(LinearRegression().fit(X, X.sum(axis=1)), X)
    assert equation.find_out_of_domain(dict(X.items())).mean() < 0.01


@pytest.mark.parametrize("method", ["regressor", "distill", "network", "unfold"])
def test_an_equation_fitted_to_part_of_a_table_is_recognised_in_all_of_it(beams, tmp_path, method):
    X, y = beams[INPUTS][:80], beams["V [kN]"][:80]
    fit = {
        "regressor": lambda: eqgen.EquationRegressor(effort=0.05, time_limit=0.2).fit(X, y).equation_,
        "distill": lambda: eqgen.distill(LinearRegression().fit(X, y), X, target="V [kN]", effort=0.05),
        "network": lambda: TanhNetwork(hidden=2).fit(X, y).to_equation(),
        "unfold": lambda: unfold(LinearRegression().fit(X, y), X, y),
    }[method]
    fit().save(path := tmp_path / "equation.json")
    calibration = eqgen.calibrate(beams, "V", path, scatter=SCATTER)
    assert calibration.design is None and any("fitted to these tests" in reason for reason in calibration.withheld)
    assert eqgen.calibrate(beams[80:], "V", path).to_dict()["basis"] == "new tests"


def test_tests_that_were_saved_with_fewer_digits_keep_their_held_out_predictions(beams, equation):
    exact, rounded = (eqgen.check(table[4:], "V", equation).evaluation.models[0] for table in (beams, beams.round(1)))
    np.testing.assert_array_equal(rounded.predicted, exact.predicted)


@pytest.mark.parametrize("order", [1, -1], ids=["as fitted", "reversed"])
def test_a_workbook_marks_excluded_rows_and_gives_them_no_ratio(beams, design, order):
    content, _ = build_table_workbook(design, eqgen.read_table(beams[::order]))
    header, *rows = openpyxl.load_workbook(io.BytesIO(content), data_only=True)["Tests"].values
    sheet = pd.DataFrame(rows[::order], columns=header)
    is_excluded = (beams["shape"] == "rect") | beams.index.isin([0, 2])
    assert (sheet["test/predicted"] == "excluded").tolist() == is_excluded.tolist()
    assert "ledger" in sheet["reason for exclusion"][0] and "tee" in sheet["reason for exclusion"][1]


def test_a_reference_is_exported_with_what_it_was_checked_against():
    reference = eqgen.reference("shear-en1992")
    assert " ".join(reference.checked.split()[:3]) in export_text(reference.equation, "markdown")

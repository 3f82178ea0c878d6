import re

import numpy as np
import pytest

import eqgen
from eqgen import Equation
from eqgen.export.mathml import to_mathml
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.reporting.document import Calculator, Chapter, Choice, Formula, Plot, Report, Section, build_grid
from eqgen.reporting.figures import Axis, ParityPanel, plot_parity
from eqgen.reporting.renderers.html import format_html_fragment, to_html

CSS = "css selector"
FILL_IN = """
const [index, inputs] = arguments, selector = document.querySelector(".which select");
selector.selectedIndex = index;
const form = document.querySelectorAll(".calculator fieldset")[index];
for (const field of form.querySelectorAll("[data-input]")) {
  const value = inputs[field.dataset.input];
  if (field.options) field.selectedIndex = value; else field.value = value;
}
selector.dispatchEvent(new Event("change", {bubbles: true}));
return [form.querySelector("output").title, form.querySelector(".verdict").innerText];
"""


def test_the_first_screen_has_the_equation_its_held_out_scatter_and_its_range(browse, output_directory, fit_result):
    page = browse(output_directory / "report.html")
    summary = page.find_element(CSS, "#summary")
    assert summary.rect["y"] + summary.rect["height"] < 800
    assert summary.find_element(CSS, ".formula math").is_displayed()
    ratios = fit_result.tests.measured / np.array(fit_result.equation.held_out.predictions)
    figures = [item.text for item in summary.find_elements(CSS, ".headline b")]
    assert figures[:2] == [f"{ratios.mean():.3f}", f"{ratios.std(ddof=1) / ratios.mean():.3f}"]
    depths = fit_result.tests.columns["d"]
    assert re.search(rf"mm\s+{depths.min():g}\s+{depths.max():g}", summary.text)


def test_the_calculator_agrees_with_python_for_every_equation_and_level(browse, output_directory, fit_result):
    page, columns = browse(output_directory / "report.html"), fit_result.tests.source_columns
    by_size = {equation.size: equation for equation in fit_result.front}
    assert fit_result.equation.categories
    for index, option in enumerate(page.find_elements(CSS, ".which option")):
        equation = by_size[int(re.search(r"\d+", option.text)[0])]
        for row, expected in enumerate(equation.evaluate(columns)[:3]):
            inputs = {name: values[row].item() for name, values in columns.items()}
            inputs |= {name: levels.index(inputs[name]) for name, levels in equation.categories.items()}
            value, status = page.execute_script(FILL_IN, index, inputs)
            assert float(value) == pytest.approx(expected, rel=1e-12)
            assert status == "Inside the range of validity."
    assert index > 1


def test_calculator_warns_outside_the_range_and_rejects_a_blank_input(browse, output_directory):
    page = browse(output_directory / "report.html")
    depth, status, output = (page.find_element(CSS, item) for item in ('[data-input="d"]', ".verdict", "output"))
    depth.clear()
    assert (output.text, status.text) == ("–", "Enter a number for each input.")
    depth.send_keys("5000")
    assert status.text.startswith("Outside the range") and "≤ d ≤" in status.text


def test_choosing_an_alternative_shows_its_equation(browse, output_directory, fit_result):
    page = browse(output_directory / "report.html")
    row = page.find_element(CSS, ".choice tbody tr")
    row.click()
    (displayed,) = (option for option in page.find_elements(CSS, ".option .formulas") if option.is_displayed())
    expected = next(equation for equation in fit_result.front if equation.size == int(row.text.split()[0]))
    assert expected is not fit_result.equation
    numbers = [
        re.findall(r"<mn>(.*?)</mn>", item) for item in (displayed.get_attribute("innerHTML"), to_mathml(expected))
    ]
    assert numbers[0] == numbers[1] != []


def test_markup_in_user_text_is_escaped(browse, output_directory, special_texts):
    page = browse(output_directory / "report.html")
    assert page.execute_script("return window.attacked") is None
    assert not page.find_elements(CSS, "img[onerror]")
    for part in ("#summary", "#data"):
        page_text = page.find_element(CSS, part).text
        assert all(" ".join(text.split()) in page_text for text in special_texts)


def test_narrow_viewport_has_no_horizontal_overflow(browse, output_directory):
    page = browse(output_directory / "report.html", width=320)
    overflows = (
        "return [document.documentElement, document.querySelector('.formulas')].map(e => e.scrollWidth - e.clientWidth)"
    )
    assert page.execute_script(overflows) == [0, 0]
    assert page.execute_script("return [...document.images].map(image => image.naturalWidth)") == [2160] * 9


def test_page_shows_constraints_baselines_and_the_ledger_but_no_empty_section(browse, output_directory):
    text = browse(output_directory / "report.html").find_element(CSS, "main").text
    for expected in ("proved over the whole range", "V = 0.2*d", "Before and after the ledger", "eqgen run study.toml"):
        assert expected in text
    assert "\nConstants\n" not in text  # Only a form has those.


def test_fit_result_renders_in_a_notebook_without_a_script(fit_result):
    fragment = fit_result._repr_html_()
    assert "<math" in fragment and f"{fit_result.held_out.cov:.3f}" in fragment
    assert "<script" not in fragment and "<img" not in fragment


def test_a_long_product_wraps_with_its_signs_and_a_long_factor_shrinks(browse, tmp_path):
    equation = Equation.parse(
        "y = 2*(a + 0.12345*b)*min(a + 0.12345*b + 0.12345*c + 0.12345*d, 600000)*(c + 0.12345*d)"
    )
    report = Report("check", "", "", [Chapter("Summary", [Section("", [Formula(equation)])])])
    (tmp_path / "long.html").write_text(to_html(report, {}), encoding="utf-8")
    box = browse(tmp_path / "long.html", width=360).find_element(CSS, ".formulas")
    assert box.get_property("scrollWidth") == box.get_property("clientWidth")
    assert box.get_property("textContent").count("×") == 3


def test_the_calculator_flags_the_same_cases_as_unlike_any_test_as_predict_does(browse, tmp_path):
    random = np.random.default_rng(0)
    d = random.uniform(100, 900, 80)
    tests = {"d": d, "T": 20 - d / 40 + random.normal(0, 1, 80)}
    equation = Equation.parse("V = d*(30 + T)").with_validity(tests).with_training_set(TrainingSet(tests, None))
    report = Report("check", "Title", "", [Chapter("Calculator", [Section("", [Calculator({"only": equation})])])])
    (tmp_path / "page.html").write_text(to_html(report, {}), encoding="utf-8")
    page, cases = browse(tmp_path / "page.html"), {"d": d[:20], "T": tests["T"][20:40]}
    statuses = [page.execute_script(FILL_IN, 0, {"d": x, "T": T})[1] for x, T in zip(*cases.values(), strict=True)]
    expected = eqgen.predict(equation, values=cases).outside.tolist()
    assert [status.startswith("Unlike any test") for status in statuses] == expected
    assert 0 < sum(expected) < 20


def test_fragment_embeds_plots_and_omits_scripts():
    equation, values = Equation.parse("y = 2*x"), np.arange(1.0, 5.0)
    plot = Plot("parity", "<caption>", lambda: plot_parity([ParityPanel("", values, values)], Axis("y")))
    choice = Choice(build_grid(["size"], [["three"]], "l"), [equation], 0)
    fragment = format_html_fragment([Section("Title", [Formula(equation), plot, choice, Calculator({"y": equation})])])
    for expected in ("<style>", "<h3>Title</h3>", "<math", "data:image/png;base64,iVBOR", "&lt;caption&gt;", "three"):
        assert expected in fragment
    assert "<script" not in fragment and "<input" not in fragment

import re
import shutil
import subprocess

import pytest
from PIL import Image
from typer.testing import CliRunner

import eqgen
from eqgen.cli import app
from eqgen.core.errors import InputError
from eqgen.export.languages.latex import LATEX_PACKAGES
from eqgen.reporting.document import Chapter, Plot, Report, Section, build_grid
from eqgen.reporting.files import write_with_report
from eqgen.reporting.renderers.html import render_summary
from eqgen.reporting.renderers.latex_tables import render_table_files
from eqgen.reporting.reports.calibrate import build_calibration_report


@pytest.fixture
def directory_copy(output_directory, tmp_path):
    return shutil.copytree(output_directory, tmp_path / "copy")


@pytest.fixture
def compile_latex(program):
    """A function that compiles a file, asserts that it has no overfull box, and returns the text of the PDF."""

    def compile_file(path):
        command = [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", path.name]
        process = subprocess.run(command, cwd=path.parent, capture_output=True, encoding="utf-8", errors="replace")
        assert process.returncode == 0, process.stdout[-1500:]
        assert not re.findall(r"Overfull.*\n.*", process.stdout)
        return extract_text(program, path.with_suffix(".pdf"))

    return compile_file


def extract_text(program, pdf):
    return subprocess.check_output([program("pdftotext"), pdf, "-"], encoding="utf-8")


def test_latex_report_compiles_and_escapes_markup(directory_copy, compile_latex, fit_result):
    text = "".join(compile_latex(directory_copy / "report.tex").split())
    for expected in ("<script>window.attacked=1</script>", r"\input{x}", "50%&up", f"{fit_result.held_out.cov:.3f}"):
        assert expected in text


def test_headers_align_with_columns_after_one_pdflatex_run(directory_copy, compile_latex, program):
    def extract_layout():
        compile_latex(directory_copy / "report.tex")
        return subprocess.check_output([program("pdftotext"), "-layout", directory_copy / "report.pdf", "-"])

    assert extract_layout() == extract_layout()


def test_tables_can_be_included_in_another_document(directory_copy, compile_latex, fit_result):
    long_table = Section("Many rows", [build_grid(["row", "value"], [[str(row), "1"] for row in range(60)])])
    for name, content in render_table_files("fit", [Chapter("", [long_table])]).items():
        (directory_copy / name).write_text(content, encoding="ascii")
    stems = sorted(path.stem for path in directory_copy.glob("fit-table-*.tex"))
    tables = [rf"\input{{{stem}}}" for stem in stems]
    preamble = [r"\documentclass{article}", r"\usepackage[margin=25mm]{geometry}", LATEX_PACKAGES, r"\begin{document}"]
    (directory_copy / "paper.tex").write_text("\n\n".join([*preamble, *tables, r"\end{document}"]), encoding="ascii")
    text = compile_latex(directory_copy / "paper.tex")
    labels = dict(re.findall(r"newlabel\{tab:fit-(.+?)\}\{\{(\d+)", (directory_copy / "paper.aux").read_text()))
    assert labels == {stem.removeprefix("fit-table-"): str(number) for number, stem in enumerate(stems, start=1)}
    assert {"comparison", "surrogates", "importance", "size"} < set(labels) and "Many rows" in text
    assert f"{fit_result.comparison.verdicts[1].overall.scores.cov:.3f}" in text
    assert f"{fit_result.importance.inputs[0].gini.mean:.3f}" in text


def test_each_figure_is_a_pdf_with_units_on_its_axes_and_a_png_of_300_dpi(output_directory, program):
    for name in ("size", "parity", "comparison", "ratios", "sweeps", "importance", "shap", "taylor", "errors"):
        assert (output_directory / f"fit-figure-{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(output_directory / f"fit-figure-{name}.png") as image:
            assert round(image.info["dpi"][0]) == 300 and image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    text = extract_text(program, output_directory / "fit-figure-ratios.pdf")
    assert "d (mm)" in text and "<b>$\\no{$" in text


def test_surrogate_sweep_follows_the_generating_law(fit_result):
    rows = (fit_result.sweep.varied == "d") & fit_result.sweep.in_domain
    depths, predicted = fit_result.sweep.columns["d"][rows], fit_result.sweep.predicted[rows]
    assert predicted[-1] / predicted[0] == pytest.approx((depths[-1] / depths[0]) ** 0.8, rel=0.1)


def test_failing_figure_leaves_the_directory_unchanged(directory_copy):
    before = {path.name: path.read_bytes() for path in directory_copy.iterdir()}
    report = Report("fit", "", "", [Chapter("Summary", [Section("", [Plot("size", "", lambda: 1 / 0)])])])
    with pytest.raises(ZeroDivisionError):
        write_with_report(directory_copy, {"equation.json": "new"}, report, [])
    assert {path.name: path.read_bytes() for path in directory_copy.iterdir()} == before


def test_stale_figures_are_deleted_but_foreign_files_are_kept(directory_copy):
    shutil.copy(directory_copy / "fit-figure-size.png", directory_copy / "fit-figure-size - Copy.png")
    write_with_report(directory_copy, {}, Report("fit", "", "", []), [])
    assert [path.name for path in directory_copy.glob("fit-*")] == ["fit-figure-size - Copy.png"]


@pytest.mark.parametrize("name", ["report.html", "report.tex", "fit-figure-shap.png"])
def test_an_edited_file_stops_a_fit_before_it_starts(directory_copy, table, name, monkeypatch):
    (directory_copy / name).write_text("mine", encoding="ascii")
    monkeypatch.setattr("eqgen.workflows.fit.run.run_fit", lambda *arguments: pytest.fail("The fit was started."))
    arguments = ["fit", str(table.source), "--target", "V", "--jobs", "1", "--out", str(directory_copy)]
    with pytest.raises(InputError, match=f"{name} has been changed"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_calibrating_in_a_fit_directory_keeps_the_fit_report(directory_copy, table, browse, compile_latex):
    before = (directory_copy / "report.html").read_bytes()
    calibration = eqgen.calibrate(table, "V", directory_copy / "equation.json", scatter={"d": 0.03}, group="study")
    calibration.save(directory_copy)
    assert (directory_copy / "report.html").read_bytes() == before
    text = browse(directory_copy / "report-calibrate.html").find_element("id", "summary").text
    assert f"{calibration.factors.steps.gamma_M:.3f}" in text and "Design equation" in text
    assert "Annex D" in compile_latex(directory_copy / "report-calibrate.tex")


def test_a_withheld_design_equation_leaves_no_factor_on_the_first_screen(directory_copy, table):
    calibration = eqgen.calibrate(table, "V", directory_copy / "equation.json", group="study")
    summary = render_summary(build_calibration_report(calibration))
    assert "No factor in this report is fit for design" in summary and "scatter={" in summary
    assert f"{calibration.factors.steps.gamma_M:.3f}" not in summary


def test_check_writes_its_report_and_wide_tables_still_fit_the_page(table, tmp_path, browse, compile_latex):
    formulas = [f"V = 0.{number}00001*d^0.8 + 0.00001*d^1.001" for number in range(3, 7)]
    eqgen.check(table, "V", formulas, by=["kind"]).save(tmp_path)
    page = browse(tmp_path / "report.html")
    assert all(formula in page.find_element("id", "summary").text for formula in formulas)
    assert "demerits" in compile_latex(tmp_path / "report.tex")


@pytest.mark.usefixtures("quick_study", "two_folds")
def test_train_writes_its_report_with_the_sets_of_an_anfis(table, tmp_path, browse, compile_latex):
    result = eqgen.train(table, "V", ["anfis"], group="study")
    result.save(tmp_path)
    page = browse(tmp_path / "report.html")
    fields = page.find_elements("css selector", "[data-input]")
    formula = result.trials["anfis"].formula
    inputs = {name: levels[0] for name, levels in formula.categories.items()}
    inputs |= {f.get_attribute("data-input"): float(f.get_attribute("value")) for f in fields if f.tag_name == "input"}
    assert float(page.find_element("tag name", "output").text) == pytest.approx(formula(**inputs), rel=1e-4)
    assert "The fuzzy sets of anfis" in compile_latex(tmp_path / "report.tex")
    assert f"{result.trials['anfis'].scores['held_out'].r2:.3f}" in result._repr_html_()

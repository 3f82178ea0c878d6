"""Each README under reports/ is compared with a fresh run of its own commands. reports/README.md has the rules."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from eqgen import Equation, read_table
from eqgen.cli import app
from eqgen.core.resources import get_bundled_directory
from eqgen.data import build_dataset
from eqgen.model_selection import compute_scores
from eqgen.reporting.figures.style import encode_figure
from eqgen.surrogates.trials import compare_variants
from eqgen.workflows.explain import ExplainConfig
from eqgen.workflows.ranking import rank_by_surrogate
from eqgen.workflows.study_file import load_study_file

REPORTS = Path(__file__).parents[1] / "reports"
STUDIES = [
    "column_strength",
    "concrete_strength",
    "four_models",
    "heating_temperature",
    "strength_loss",
    "tanh_network",
]
TRACKED_FILES = ("README.md", "figure.png", "study.toml")
UPDATES_REPORTS = "EQGEN_UPDATE_REPORTS" in os.environ

ERROR_TOLERANCE, MEAN_TOLERANCE = 0.1, 0.02
MAX_DISTANCE = {"fit": 0.75, "train": 0.1, "trends": 0.1}
"""The RMS difference between the README's equation and the fresh one, over the RMSE of the README's."""

EQUATION = re.compile(r"```text (\S+)\n(.+?)\n```", re.DOTALL)
TABLE = re.compile(r"^\|.+\|\n\|[-|:]+\n(?:\|.+\|\n)+", re.MULTILINE)
FIGURE_SOURCE = re.compile(r"\(figure\.png\)\n\n[^`]*`(\S+\.png)`")
AS_PRINTED = ", as printed"
COLUMNS = {
    "Tests": lambda scores: scores["n"],
    "R²": lambda scores: scores["r2"],
    "RMSE": lambda scores: scores["rmse"],
    "MAPE %": lambda scores: scores["mape"],
    "Mean": lambda scores: scores["mean"],
    "COV": lambda scores: scores["cov"],
    "Mean of predicted/test": lambda scores: scores["predicted_over_test"]["mean"],
    "COV of predicted/test": lambda scores: scores["predicted_over_test"]["cov"],
    "Gini": lambda scores: scores["gini"],
}


@dataclass(frozen=True)
class Run:
    """`equations` and `figures` are what the commands gave, by the labels that a README uses."""

    name: str
    readme: str
    directory: Path
    command: str
    columns: dict
    measured: np.ndarray
    equations: dict
    figures: dict

    def predict(self, equation):
        return Equation.parse(equation).evaluate(self.columns)

    def add_printed_scores(self, equations):
        printed = {name + AS_PRINTED: self.predict(text) for name, text in equations.items()}
        return self.figures | {
            label: compute_scores(self.measured, values).to_dict() for label, values in printed.items()
        }


@pytest.fixture(scope="module", params=STUDIES)
def run(request, tmp_path_factory):
    name, root = request.param, tmp_path_factory.mktemp("checkout")
    (directory := root / "reports" / name).mkdir(parents=True)
    for file_name in TRACKED_FILES:
        shutil.copy(REPORTS / name / file_name, directory)
    readme = (directory / "README.md").read_text(encoding="utf-8")
    commands = re.search(r"```sh\n(.+?)\n```", readme, re.DOTALL)[1].replace("\\\n", "").splitlines()
    assert commands[0] == f"eqgen run reports/{name}/study.toml"
    with contextlib.chdir(root), pytest.MonkeyPatch.context() as patch:
        if not UPDATES_REPORTS:
            reduce_undocumented_work(patch, readme)
        result, *checks = (run_command(*shlex.split(command)[1:]) for command in commands)
    config = load_study_file(directory / "study.toml")
    dataset = build_dataset(read_table(config.data), config.dataset_options)
    equations, figures = READERS[config.command](result)
    figures |= {entry["name"]: entry for check in checks for entry in check["equations"]}
    return Run(name, readme, directory, config.command, dataset.source_columns, dataset.measured, equations, figures)


def reduce_undocumented_work(patch, readme):
    """Minimize what `readme` does not show: figure files, SHAP, permutation importance and other hidden sizes."""
    documented_sizes = [int(size) for size in re.findall(r"hidden units: (\d+)", readme)]

    def compare_documented_variants(definition, experiment, variations, *arguments):
        sizes = [size for size in documented_sizes if variations.hidden == "all" or size in variations.hidden]
        return compare_variants(definition, experiment, replace(variations, hidden=tuple(sizes)), *arguments)

    def rank_by_linear_model(name, model, *arguments):  # The Gini importance does not depend on `model`.
        return rank_by_surrogate("linear", "linear", *arguments)

    patch.setattr("eqgen.reporting.figures.rendering.encode_figure", lambda _, kind: encode_blank_figure(kind))
    patch.setattr("eqgen.workflows.train.compare_variants", compare_documented_variants)
    patch.setattr("eqgen.workflows.train.rank_by_surrogate", rank_by_linear_model)
    patch.setattr("eqgen.workflows.paper.ExplainConfig", partial(ExplainConfig, effort=0.02))
    patch.setattr("eqgen.inspection.importance._SHAP_ROWS", 30)
    patch.setattr("eqgen.inspection.importance._SHAP_PREDICTIONS", 2000)
    patch.setattr("eqgen.inspection.permutation._PERMUTED_ROWS", 200)


@cache
def encode_blank_figure(kind):
    """A report's figures are laid out, and this stands for their files, which take seconds to render."""
    return encode_figure(Figure((1, 1)), kind)


def run_command(*arguments):
    result = CliRunner().invoke(app, [*arguments, "--json", "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def read_fit_result(result):
    trained = read_train_result(result["paper"]["training"])[1] if "paper" in result else {}
    for name, scores in result["surrogates"].items():  # One name is one model, on the same folds.
        assert trained.get(name, scores)["rmse"] == pytest.approx(scores["rmse"], rel=0.02)
    return {"equation": result["equation"]["text"]}, {"equation": result["held_out"], **result["surrogates"], **trained}


def read_trends_result(result):
    return result["equations"], result["held_out"] | {result["surrogate"]: result["held_out"]["surrogate"]}


def read_train_result(result):
    figures = {entry["name"]: entry["held_out"] for entry in result["surrogates"]}
    for condition, subset in result["subsets"].items():
        figures |= {f"{name}, {condition}": scores for name, scores in subset.items()}
    for table in result["comparisons"]:
        for line, scores in table["lines"].items():
            figures[f"{table['surrogate']}, {table['varied']}: {line}"] = scores["held_out"]
    figures |= {name: {"gini": fraction} for name, fraction in result["importance"]["gini"].items()}
    return {entry["name"]: entry["formula"] for entry in result["surrogates"]}, figures


READERS = {"fit": read_fit_result, "train": read_train_result, "trends": read_trends_result}


def iter_table_rows(readme):
    """Yield each row that starts with a name in backticks: its text, its label, and its figures by column."""
    for table in TABLE.findall(readme):
        lines = table.splitlines()
        (_, *columns), _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
        for line, (label, *cells) in zip(lines[2:], rows, strict=True):
            if label.startswith("`"):
                documented = {
                    column: cell for column, cell in zip(columns, cells, strict=True) if "paper" not in column
                }
                yield line, label.replace("`", ""), documented


def count_decimals(cell):
    return len(cell.partition(".")[2])


def compute_tolerance(label, column, cell):
    rounding, documented = 0.51 * 10 ** -count_decimals(cell), float(cell)
    if label.endswith(AS_PRINTED) or column == "Tests":
        return rounding
    if column.startswith("Mean"):
        return rounding + MEAN_TOLERANCE
    return rounding + ERROR_TOLERANCE * (1 - documented if column == "R²" else documented)


def find_mismatches(run):
    equations = dict(EQUATION.findall(run.readme))
    figures, rows = run.add_printed_scores(equations), list(iter_table_rows(run.readme))
    if not equations or {name + AS_PRINTED for name in equations} - {label for _, label, _ in rows}:
        yield "there must be an equation, and a row of figures for each as printed"
    for _, label, documented in rows:
        for column, cell in documented.items():
            actual = COLUMNS[column](figures[label])
            if not abs(actual - float(cell)) <= compute_tolerance(label, column, cell):
                yield f"{label}: {column} is {actual:.4g}, not {cell}"
    for name, text in equations.items():
        printed, fresh = run.predict(text), run.predict(run.equations[name])
        error, fresh_error = (compute_scores(run.measured, values).rmse for values in (printed, fresh))
        distance = compute_scores(printed, fresh).rmse
        if not (distance <= MAX_DISTANCE[run.command] * error and abs(fresh_error / error - 1) <= ERROR_TOLERANCE):
            yield f"{name}: the run's equation is {distance:.3g} away, with RMSE {fresh_error:.3g}, not {error:.3g}"


def update_readme(run):
    """Return the README with the run's equations and figures."""
    equations = {name: run.equations[name] for name, _ in EQUATION.findall(run.readme)}
    readme = EQUATION.sub(lambda block: f"```text {block[1]}\n{equations[block[1]]}\n```", run.readme)
    figures = run.add_printed_scores(equations)
    for line, label, documented in iter_table_rows(run.readme):
        cells = line.split("|")
        for index, (column, cell) in enumerate(documented.items(), start=2):
            cells[index] = f" {COLUMNS[column](figures[label]):.{count_decimals(cell)}f} "
        readme = readme.replace(line, "|".join(cells))
    return readme


def test_the_readme_still_holds(run):
    if UPDATES_REPORTS:
        run = replace(run, readme=update_readme(run))
        for directory in (run.directory, REPORTS / run.name):
            (directory / "README.md").write_text(run.readme, encoding="utf-8", newline="\n")
            shutil.copy(run.directory / FIGURE_SOURCE.search(run.readme)[1], directory / "figure.png")
    if actual := list(find_mismatches(run)):
        pytest.fail("\n".join([f"reports/{run.name}/README.md no longer holds:", *actual]), pytrace=False)


def test_the_run_draws_the_readmes_figure_and_leaves_the_study_as_it_was(run):
    assert (run.directory / FIGURE_SOURCE.search(run.readme)[1]).is_file()
    for file_name in TRACKED_FILES:
        assert (run.directory / file_name).read_bytes() == (REPORTS / run.name / file_name).read_bytes()


def test_a_paper_section_gives_a_results_section_that_compiles(run, program):
    has_paper = "[paper]" in (run.directory / "study.toml").read_text(encoding="utf-8")
    assert (run.directory / "report-paper.tex").exists() == has_paper
    if has_paper:
        command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "report-paper.tex"]
        assert b"Overfull" not in subprocess.check_output(command, cwd=run.directory)
        text = subprocess.check_output(
            [program("pdftotext"), run.directory / "report-paper.pdf", "-"], encoding="utf-8"
        )
        for title in (
            "Statistics of the database",
            "Taylor diagram",
            "Strongest interactions",
            "Parametric study",
            "Formula of log-network",
        ):
            assert title in text
        assert all(f"{run.figures[name]['cov']:.3f}" in text for name in ("equation", "gradient-boosting"))


def test_a_retyped_equation_a_changed_model_and_worse_figures_are_each_caught(run):
    def scale_equation(equation):
        *terms, last = equation.splitlines()
        return "\n".join([*terms, last.replace(" = ", " = 1.3*(", 1) + ")"])

    run = replace(run, readme=update_readme(run))
    assert not list(find_mismatches(run))
    name, text = EQUATION.search(run.readme).groups()
    retyped = replace(run, readme=run.readme.replace(text, scale_equation(text)))
    changed = replace(run, equations=run.equations | {name: scale_equation(text)})
    lower = {label: entry | {"r2": entry["r2"] - 0.1} for label, entry in run.figures.items() if entry.get("r2")}
    assert any(AS_PRINTED in mismatch for mismatch in find_mismatches(retyped))
    assert any("the run's equation" in mismatch for mismatch in find_mismatches(changed))
    assert any("R²" in mismatch for mismatch in find_mismatches(replace(run, figures=run.figures | lower)))


def test_the_typed_losses_follow_from_the_typed_strengths_but_for_the_papers_one_misprint():
    loss, strength = (
        pd.read_csv(get_bundled_directory("datasets") / f"fire-{name}.csv") for name in ("loss", "strength")
    )
    assert loss.iloc[:, :6].equals(strength.iloc[:, :6])
    differences = 100 * (strength["f_cT [MPa]"] / strength["f_c [MPa]"] - 1) - loss["P [%]"]
    assert differences.tolist() == pytest.approx([0] * 27 + [-2], abs=0.02)

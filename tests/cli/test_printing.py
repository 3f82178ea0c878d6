import io
import json

import numpy as np

from eqgen import Equation
from eqgen.cli import printing
from eqgen.model_selection import compute_scores, find_worst_band
from eqgen.reporting.renderers.console import format_equation_block, render_blocks
from eqgen.reporting.sections.scores import build_scores_table, describe_worst_band


def test_users_text_is_escaped_for_a_cp1252_console(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\n")
    monkeypatch.setattr("sys.stdout", console)
    printing.print_blocks("[bold]ρ[/bold] {0} °C \x1b[2J")
    assert console.buffer.getvalue().decode("cp1252") == "[bold]\\u03c1[/bold] {0} °C  [2J\n\n"


def test_a_long_equation_is_printed_whole_with_its_range(capsys):
    terms = " + ".join(f"{index + 1.5}*(a/d)^{index + 2}" for index in range(40))
    equation = Equation.parse(f"V = {terms}").with_validity({"a": np.array([1.0, 6]), "d": np.array([2.0, 3])})
    printing.print_blocks(format_equation_block(equation))
    printed = capsys.readouterr().out
    assert printed.splitlines()[1].strip() == f"V = {terms}"
    assert "1 <= a <= 6" in printed and "0.5 <= a/d <= 2" in printed


def test_json_has_no_nan(capsys):
    printing.print_json({"a": [np.nan, np.float64("inf"), np.int64(3)], "ρ": np.array([1.5, np.nan])})
    assert json.loads(capsys.readouterr().out) == {"a": [None, None, 3], "ρ": [1.5, None]}


def test_a_table_of_scores_shows_failed_predictions():
    table = render_blocks(
        build_scores_table({"good": compute_scores([1, 2], [1, 2]), "bad": compute_scores([1, 2], [1, np.nan])})
    )
    _, good, bad, reason = table.splitlines()
    assert good.split() == ["good", "2", "1.000", "0.000", "1.000", "0", "0.0"]
    assert bad.split() == ["bad", "2", *"-----"]
    assert reason.startswith("bad: ") and "1 of 2" in reason


def test_the_worst_band_is_described_in_one_line():
    age = np.repeat([3.0, 7, 28], 10)
    band = find_worst_band({"age": age}, np.where(age == 3, 0.5, 1), np.ones(30))
    assert render_blocks([describe_worst_band(band, "f_c")]) == "Worst where age = 3 (10 tests): mean 0.50, COV 0.00."

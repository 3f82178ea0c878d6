from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

from eqgen.expressions.ast.names import GREEK_LETTER_NAMES
from eqgen.reporting.figures import (
    Axis,
    Curve,
    ParityPanel,
    ResponsePanel,
    plot_parity,
    plot_responses,
    render_figure_files,
)
from eqgen.reporting.figures.predictions import plot_row_errors
from eqgen.reporting.figures.taylor import plot_taylor_diagram

X = np.geomspace(1, 1000, 20)


def plot_sweep(name="d"):
    return plot_responses([ResponsePanel(Axis(name, "kg/m^3", True), [Curve(X, X**0.5, X < 100)])], Axis("y", "-"))


def test_files_are_the_same_every_time_and_under_any_settings():
    first = render_figure_files({"plot": plot_sweep()})
    with matplotlib.rc_context({"lines.linewidth": 9, "savefig.bbox": "tight"}):
        assert render_figure_files({"plot": plot_sweep()}) == first
    assert [content[:4] for content in first.values()] == [b"%PDF", b"\x89PNG", b"<?xm"]


def test_a_header_with_dollars_stays_text_and_units_are_on_the_axes():
    figure = plot_sweep(r"cost $\nonsense{$")  # As mathtext, this could not be drawn.
    assert rb"<!-- cost $\nonsense{$ (kg/m" in render_figure_files({"plot": figure})["plot.svg"]


def test_symbols_look_as_they_do_in_the_equation():
    assert Axis("Test f_c", "MPa").label == "Test $f_{c}$ (MPa)"
    for letter in GREEK_LETTER_NAMES:
        MathTextParser("path").parse(Axis(f"{letter}_{letter}").label)


def test_large_scatter_is_subsampled_but_keeps_every_outlier():
    measured = np.random.default_rng(0).uniform(1, 2, 200_000)
    predicted = measured.copy()
    predicted[[7, 70_001, 199_999]] = [2.5, 3, 0.2]
    points = plot_parity([ParityPanel("", measured, predicted)], Axis("V")).axes[0].collections[0].get_offsets()
    assert len(points) < 20_000
    assert {2.5, 3, 0.2} < set(points[:, 1])


def test_a_prediction_that_is_not_a_number_is_counted_on_the_plot():
    figure = plot_parity([ParityPanel("Held out", X, np.where(X > 1, X, np.nan))], Axis("V", "kN"))
    assert "1 without a prediction" in figure.axes[0].get_title("left")


def test_parity_plot_has_training_points_tolerance_lines_and_statistics():
    x = np.linspace(10, 20, 5)
    (axes,) = plot_parity([ParityPanel("", x, x / 1.25, training=(x[:3], x[:3]))], Axis("V")).axes
    assert [len(points.get_offsets()) for points in axes.collections] == [3, 5]
    assert [line.get_ydata()[-1] / line.get_xdata()[-1] for line in axes.lines] == pytest.approx([1, 0.8, 1.2])
    training, held_out = (text.get_text() for text in axes.texts)
    assert "R² 1.000" in training and "mean 1.250" in held_out


def test_row_errors_are_percentages_of_the_test():
    figure = plot_row_errors(ParityPanel("", X, 1.1 * X), np.arange(2, 22), Axis("V"))
    np.testing.assert_allclose(figure.axes[1].collections[0].get_offsets(), [(row, 10) for row in range(2, 22)])


@pytest.mark.parametrize("predicted", [20 * np.sqrt(X), -X / 2 + 100 * np.sin(X)])
def test_taylor_diagram_places_a_model_by_its_scatter_and_correlation(predicted):
    x, y = plot_taylor_diagram([ParityPanel("model", X, predicted)]).axes[0].lines[-1].get_xydata()[0]
    assert np.hypot(x, y) == pytest.approx(predicted.std() / X.std())
    assert x / np.hypot(x, y) == pytest.approx(np.corrcoef(X, predicted)[0, 1])


def test_concurrent_threads_draw_identical_files_and_restore_the_settings():
    def render_files(name):
        return render_figure_files({"plot": plot_sweep(name)})

    names = ["f_c", "rho_l", "f_y", "alpha_1"]
    with matplotlib.rc_context({"lines.linewidth": 9}):
        expected = list(map(render_files, names))
        with ThreadPoolExecutor(2) as executor:
            assert list(executor.map(render_files, names)) == expected
        assert matplotlib.rcParams["lines.linewidth"] == 9


@pytest.mark.filterwarnings("error")
def test_missing_glyph_raises_no_warning():
    render_figure_files({"plot": plot_sweep("强度")})

import gc
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from xdist.scheduler import LoadFileScheduling

from eqgen.expressions import Equation, HeldOut, Variable

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # As the command line does.


class SharedReportScheduling(LoadFileScheduling):
    """One worker runs all of tests/reporting, so that its session-scoped report is fitted and rendered once."""

    def _split_scope(self, nodeid):
        return "tests/reporting" if nodeid.startswith("tests/reporting/") else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return SharedReportScheduling(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.fixture(scope="session")
def reference_data():
    """The directory of real databases and reference sets, which is not part of the project."""
    if "EQGEN_DATA" not in os.environ:
        pytest.skip("EQGEN_DATA is not set")
    return Path(os.environ["EQGEN_DATA"])


@pytest.fixture
def empty_figure_files(monkeypatch):
    """A report's figures are built and laid out, but not rendered, which is a third of a small study's time."""
    monkeypatch.setattr("eqgen.reporting.figures.rendering.encode_figure", lambda figure, kind: b"")


@pytest.fixture(scope="module")
def small_forests():
    """A study's ranking and its comparison forest get few trees. They do not affect its equation."""
    from eqgen.inspection.importance import compute_importance
    from eqgen.surrogates import Definition

    def load_definition(name, load=Definition.load):
        return load(name).with_settings(n_trees=3) if name == "log-forest" else load(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("eqgen.workflows.ranking.compute_importance", partial(compute_importance, n_trees=3))
        patch.setattr(Definition, "load", staticmethod(load_definition))
        yield


@pytest.fixture
def quick_study(monkeypatch):
    """A study runs every stage, with minimal surrogates, teacher and ranking samples. Its equation may differ."""
    from eqgen.surrogates import Definition, Ensemble
    from eqgen.surrogates.defaults import BASELINE_NAMES

    def build_surrogates(seed):
        definitions = {name: Definition.load(name) for name in BASELINE_NAMES}
        return {
            name: definition.with_settings(
                **{"n_trees" if "n_trees" in definition.setting_names else "max_epochs": 2}
            ).build_wrapped_estimator(seed)
            for name, definition in definitions.items()
        }

    monkeypatch.setattr("eqgen.workflows.fit.cross_validation.default_surrogates", build_surrogates)
    monkeypatch.setattr("eqgen.symbolic.augmentation.Ensemble", partial(Ensemble, n_trees=3))
    monkeypatch.setattr("eqgen.surrogates.gaussian_process._MAX_HYPERPARAMETER_ROWS", 60)
    monkeypatch.setattr("eqgen.surrogates.gaussian_process._MAX_ROWS", 120)
    monkeypatch.setattr("eqgen.inspection.importance._SHAP_ROWS", 30)
    monkeypatch.setattr("eqgen.inspection.importance._SHAP_PREDICTIONS", 2000)
    monkeypatch.setattr("eqgen.inspection.permutation._PERMUTED_ROWS", 100)


@pytest.fixture
def two_folds(monkeypatch):
    """A study searches three times instead of six. Its search on all rows is unchanged."""
    monkeypatch.setattr("eqgen.model_selection.partition.FOLD_COUNT", 2)


@pytest.fixture(scope="module")
def undrawn_figures():
    """A report's figures are neither laid out nor rendered."""
    from eqgen.reporting.figures.rendering import RenderedFigure

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "eqgen.reporting.files.render_plots",
            lambda plots, context=None: {plot.name: RenderedFigure(b"", b"", 1, 1) for plot in plots},
        )
        yield


@pytest.fixture(scope="session")
def program():
    """Finds an installed program by name. Without it the test skips, except in CI, which may skip none."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if "CI" in os.environ else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def chromium(program):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", *["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def beams():
    """Synthetic tests from 20 studies."""
    rng = np.random.default_rng(1)
    d, f_c = rng.uniform(100, 900, 200).round(), rng.uniform(20, 80, 200).round(1)
    V = 0.1 * d * np.sqrt(f_c) * rng.lognormal(0, 0.1, 200)
    studies = np.repeat([f"Lab {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"], 10)
    return pd.DataFrame({"source": studies, "d [mm]": d, "f_c [MPa]": f_c, "V [kN]": V.round(2)})


@pytest.fixture
def fitted(beams):
    """An equation as a fit saves it. Its held-out predictions are clearly worse than its own."""
    variables = [Variable("V", "kN"), Variable("d", "mm"), Variable("f_c", "MPa")]
    columns = {"d": beams["d [mm]"].to_numpy(), "f_c": beams["f_c [MPa]"].to_numpy()}
    equation = Equation.parse("V = 0.1*d*sqrt(f_c)", variables).with_validity(columns)
    held_out = equation.evaluate(columns) * np.random.default_rng(2).lognormal(0, 0.2, len(beams))
    return replace(equation, held_out=HeldOut.from_predictions(equation, columns, beams["V [kN]"].to_numpy(), held_out))

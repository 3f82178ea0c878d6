"""Whole fits of synthetic tables with gaps, a zero target and a rare level."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.data import DatasetOptions, ReadOptions, build_surrogate_dataset, read_table
from eqgen.reporting.reports.fit import format_console
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.workflows.fit.cross_validation import fit_fold
from eqgen.workflows.fit.preparation import prepare_fit
from eqgen.workflows.study_file import FitConfig


@pytest.fixture
def frame():
    """100 rows from 5 groups, in which y = a*b^2 with a scatter of 3%."""
    rng = np.random.default_rng(0)
    a, b, z = rng.uniform(1, 4, (3, 100))
    y = a * b**2 * rng.lognormal(0, 0.03, 100)
    return pd.DataFrame({"Source": np.repeat(list("ABCDE"), 20), "a": a, "b": b, "z": z, "y": y})


@pytest.mark.usefixtures("small_forests", "quick_study")
def test_fit_survives_gaps_a_zero_and_a_rare_level(frame):
    frame["finish"] = ["smooth", "smooth", "ribbed", "smooth"] * 25
    frame.loc[frame["finish"] == "ribbed", "y"] *= 1.5
    frame.loc[[1, 3], "finish"] = ["sanded", "Smooth"]
    frame.loc[frame.index % 5 == 0, "b"] = frame.loc[frame.index % 5 == 4, "z"] = np.nan
    frame.loc[7, "y"] = 0
    result = eqgen.fit(frame, "y", effort=0.1, n_jobs=1)

    assert result.held_out.cov < 0.05 and result.held_out.n == 79
    smooth, sanded, ribbed = result.equation.evaluate({"a": 2, "b": 3, "finish": ["smooth", "sanded", "ribbed"]})
    assert sanded == smooth == pytest.approx(18, rel=0.05) and ribbed == pytest.approx(27, rel=0.05)
    first_block = format_console(result)[0]
    assert all(text in first_block for text in ("z (20 gaps)", "no value of b", "row 8: y is zero"))


@pytest.mark.parametrize("is_dropped_by_fit", [False, True])
def test_held_out_rows_do_not_choose_the_inputs_of_their_fold(is_dropped_by_fit, frame):
    """Group A alone decides whether z is worth its gaps, so the fold without A must decide otherwise."""
    is_first_group = frame["Source"] == "A"
    if is_dropped_by_fit:
        frame["y"] *= frame["z"] ** np.where(is_first_group, -1, 0.15)
        frame.loc[frame.index % 4 == 0, "z"] = np.nan
    else:
        frame["z"] = np.where(is_first_group, frame["z"] ** 3, 1 + frame["z"] / 1000)
        frame["y"] *= frame["z"]
        frame.loc[frame.index % 4 == 0, "z"] = np.nan
    config = FitConfig(
        None, ReadOptions(), DatasetOptions("y"), settings=SearchSettings(effort=0.02), steering=Steering()
    )
    prepared = prepare_fit(read_table(frame), config)
    dataset, folds = prepared.dataset, prepared.partition.folds
    index = next(index for index, (_, held_out) in enumerate(folds) if "A" in dataset.groups[held_out])
    inputs = prepared.fold_inputs[index]

    assert ("z" in dataset.input_columns, "z" in inputs.training.input_columns) == (
        not is_dropped_by_fit,
        is_dropped_by_fit,
    )
    assert "A" not in inputs.training.groups and len(inputs.training) == (60 if is_dropped_by_fit else 80)
    result = fit_fold(dataset, prepared.search_config, folds[index], inputs)
    assert all(np.isfinite(point.equation.evaluate(result.held_out.columns)).all() for point in result.search.front)


def test_abbreviation_in_an_older_form_is_the_column_and_not_a_constant(frame):
    table = read_table(frame.rename(columns={"a": "Median Grain Size d50"}))
    config = FitConfig(
        None, ReadOptions(), DatasetOptions("y"), settings=SearchSettings(), steering=Steering(form="k*MGSD*b^2")
    )
    prepared = prepare_fit(table, config)
    assert (list(prepared.dataset.input_columns), prepared.search_config.template.constants) == (["d50", "b"], ("k",))


def test_surrogates_set_a_zero_target_aside_unless_where_names_the_target(frame):
    frame["y"] += 10
    frame.loc[7, "y"] = 0
    assert eqgen.train(frame, "y", surrogates=["linear"], n_jobs=1).experiment.dataset.sign == 1
    assert len(build_surrogate_dataset(read_table(frame), DatasetOptions("y", where="y >= 0"))) == 100


def test_held_out_rows_do_not_choose_the_inputs_of_a_surrogate(frame):
    """Only group A shows that z is worth its gaps, so the predictions for A must not depend on z."""
    frame["z"] = np.where(frame["Source"] == "A", frame["z"] ** 3, 1 + frame["z"] / 1000)
    frame["y"] *= frame["z"]
    frame.loc[frame.index % 4 == 0, "z"] = np.nan
    frame.columns = ["Source", "a [-]", "b [-]", "z [-]", "y [-]"]
    complete = frame.dropna().drop(columns="z [-]")
    is_first_group = (complete["Source"] == "A").to_numpy()

    def predict_held_out(table):
        trained = eqgen.train(table, "y", surrogates=["linear"], split="folds", n_jobs=1)
        distilled = eqgen.trends(table, "y", surrogate="log-anfis")
        return np.array([trained.trials["linear"].held_out, distilled.held_out["joint"]])

    with_gaps, expected = predict_held_out(frame), predict_held_out(complete)
    np.testing.assert_allclose(with_gaps[:, is_first_group], expected[:, is_first_group])
    assert not np.isclose(with_gaps, expected).all(axis=1).any()

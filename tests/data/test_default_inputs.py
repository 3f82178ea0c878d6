"""Inputs with gaps, transforms of the target and stray zeros, on synthetic tables."""

import numpy as np
import pandas as pd
import pytest

from eqgen.data import DatasetOptions, build_dataset, read_table


def clear_cells(values, fraction, seed):
    return np.where(np.random.default_rng(seed).permutation(len(values)) < fraction * len(values), np.nan, values)


def draw_noise(seed):
    return np.random.default_rng(seed).uniform(1, 3, 96).round(2)


@pytest.mark.parametrize(("input_fraction", "noise_fraction"), [(0.45, 0.3), (0.6, 0.2), (0, 0.3)])
def test_input_that_matters_is_kept_and_noise_is_dropped(input_fraction, noise_fraction, slabs, read_saved):
    slabs["h (mm)"] = clear_cells(slabs["h (mm)"], input_fraction, 0)
    dataset = read_saved(slabs.assign(z=clear_cells(draw_noise(1), noise_fraction, 2))).tests("P")
    assert (list(dataset.input_columns), len(dataset)) == (["c", "h", "fc"], slabs["h (mm)"].count())
    assert any(note.code == "data.sparse_inputs" and "z (" in note for note in dataset.notes)


def test_several_inputs_with_gaps_are_kept_together(slabs):
    for seed, header in enumerate(["c (mm)", "h (mm)", "fc (MPa)"]):
        slabs[header] = clear_cells(slabs[header], 0.25, seed)
    assert list(read_table(slabs).tests("P").input_columns) == ["c", "h", "fc"]


@pytest.mark.parametrize(("fraction", "required"), [(0.04, ()), (0.4, ("z",))])
def test_cheap_or_required_input_is_kept_untested(fraction, required, slabs):
    table = read_table(slabs.assign(z=clear_cells(draw_noise(1), fraction, 2)))
    assert "z" in build_dataset(table, DatasetOptions("P"), required).input_columns


def test_transforms_of_the_target_are_inputs_only_when_named(slabs, read_saved):
    load = slabs["P (kN)"]
    transforms = {"log10(P)": np.log10(load).round(2), "Capacity (kip)": (load / 4.448).round(), "z": 1e4 / load}
    slabs.loc[5, "P (kN)"] *= 3
    table = read_saved(slabs.assign(**transforms))
    dataset = table.tests("P")
    assert list(dataset.input_columns) == ["c", "h", "fc"]
    assert any("log10_P, Capacity and z" in note for note in dataset.notes)
    assert list(table.tests("P", inputs="z,h").input_columns) == ["z", "h"]


def test_close_predictor_is_not_a_transform(slabs):
    prediction = slabs["c (mm)"] ** 0.5 * slabs["h (mm)"] ** 1.5 * slabs["fc (MPa)"] ** 0.4
    assert "P_code" in read_table(slabs.assign(P_code=prediction)).tests("P").input_columns


@pytest.mark.parametrize(("units", "scatter"), [(("", ""), 0.02), ((" [m]", " [m3/s]"), 0)])
def test_dominant_input_is_not_a_transform_when_another_input_follows_it(units, scatter):
    rng, head = np.random.default_rng(0), np.geomspace(0.05, 2, 40).round(4)
    velocity, discharge = head**0.5 * rng.lognormal(0, 0.1, 40), 1.4 * head**2.5 * rng.lognormal(0, scatter, 40)
    frame = pd.DataFrame({f"h{units[0]}": head, "v": velocity, f"Q{units[1]}": discharge})
    assert list(read_table(frame).tests("Q").input_columns) == ["h", "v"]


def test_stem_of_the_target_is_not_a_transform():
    frame = pd.DataFrame({"f": draw_noise(0), "z": draw_noise(1), "f_t": 0.3 * draw_noise(0) ** 0.67})
    assert list(read_table(frame).tests("f_t").input_columns) == ["f", "z"]


def test_argument_of_a_logarithmic_target_is_no_input(slabs):
    frame = slabs.assign(**{"ln(P)": np.log(slabs["P (kN)"])})[:12]
    assert list(read_table(frame).tests("ln(P)").input_columns) == ["c", "h", "fc"]


def test_input_of_an_exact_monotone_law_is_not_a_transform():
    frame = pd.DataFrame({"x": draw_noise(0), "z": draw_noise(1), "y": draw_noise(0) ** 3})
    assert list(read_table(frame.assign(lny=np.log(frame["y"]))).tests("y").input_columns) == ["x", "z"]


@pytest.mark.parametrize("strays", [[0], [0, 0, 0], [-1]])
def test_stray_targets_are_left_out_and_named(strays, slabs, read_saved):
    slabs.loc[40 : 39 + len(strays), "P (kN)"] = strays
    table = read_saved(slabs)
    dataset = build_dataset(table, DatasetOptions("P"), prefers_one_sign=True)
    (note,) = (note for note in dataset.notes if note.code == "data.stray_targets")
    assert note.values["rows"].tolist() == table.row_numbers[40 : 40 + len(strays)].tolist()
    assert (len(dataset), dataset.sign) == (96 - len(strays), 1)


@pytest.mark.parametrize(("lower_bound", "code"), [(-np.inf, None), (0, "data.zero_targets")])
def test_target_that_runs_through_zero_keeps_every_row(lower_bound, code, slabs):
    slabs["P (kN)"] = np.maximum(np.linspace(-2 if code is None else -20, 90, 96), lower_bound)
    dataset = build_dataset(read_table(slabs), DatasetOptions("P"), prefers_one_sign=True)
    assert len(dataset) == 96
    assert [note.code for note in dataset.notes if "target" in note.code] == ([code] if code else [])

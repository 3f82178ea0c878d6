"""Outliers, offset groups and copies that are planted in synthetic tables."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.data import DatasetOptions, read_table
from eqgen.data.ledger.entries import Ledger
from eqgen.model_selection.partition import partition_dataset
from eqgen.symbolic.preprocessing import encode_dataset
from eqgen.workflows.fit.review import review_data
from eqgen.workflows.ledger.exclusions import expand_exclusions


def review_frame(frame):
    """Return the table of each diagnostic by its kind."""
    dataset = read_table(frame).tests("V")
    partition = partition_dataset(dataset, 0)
    dataset, _ = encode_dataset(dataset, (), partition.group_codes)
    return {diagnostic.kind: diagnostic.table for diagnostic in review_data(dataset, partition)}


def list_repeats(frame, *others):
    ledger = Ledger.from_toml({"exclude": [{"repeats": True, "reason": "Repeat"}, *others]})
    return expand_exclusions(read_table(frame), ledger, DatasetOptions("V", inputs="d")).exclude[0].rows


def test_clean_data_rarely_has_outliers_or_offset_groups(make_beams):
    reviews = [review_frame(make_beams(seed=seed, between=0.1)) for seed in range(10)]
    assert sum("outliers" in review or "offset_studies" in review for review in reviews) <= 1


@pytest.mark.parametrize("has_groups", [True, False])
def test_outliers_are_listed_with_their_ratios_even_if_repeated(make_beams, has_groups):
    beams = make_beams(between=0.1)
    beams.loc[[10, 50], "V [kN]"] *= [3, 0.5]
    frame = pd.concat([beams, beams.iloc[[10]]]).drop(columns=[] if has_groups else "source")
    table = review_frame(frame)["outliers"]
    assert table["row"].tolist() == [11, 97, 51]
    assert table["ratio"].tolist() == pytest.approx([3, 3, 0.5], rel=0.25)


def test_outlier_of_a_target_with_both_signs_is_a_difference():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-3, 3, (2, 80))
    frame = pd.DataFrame({"x": x, "z": z, "V": x * z + rng.normal(0, 0.2, 80) + 5 * (np.arange(80) == 7)})
    assert review_frame(frame)["outliers"][["row", "difference"]].to_numpy() == pytest.approx(np.array([[8, 5]]), 0.15)


def test_offset_group_is_reported_as_a_group(make_beams):
    beams = make_beams(between=0.05)
    beams.loc[beams["source"] == "Lab 4", "V [kN]"] *= 1.8
    review = review_frame(beams)
    assert review["offset_studies"].to_numpy().tolist() == [["Lab 4", 8, pytest.approx(1.8, rel=0.12)]]
    assert "outliers" not in review


@pytest.mark.parametrize(
    ("header", "factor", "is_unit_error"),
    [("b [in]", 25.4, True), ("b [mm]", 25.4, False), ("b [kN]", 1 / 4.448, True), ("b", 1 / 4.448, False)],
)
def test_unit_advice_needs_a_factor_that_suits_the_unit(make_beams, header, factor, is_unit_error):
    beams = make_beams()
    beams.loc[(row := beams["b [mm]"].sub(150).abs().idxmin()), "b [mm]"] *= factor
    review = review_frame(beams.rename(columns={"b [mm]": header}))
    assert ("unit_slips" in review) == is_unit_error
    assert review["outliers"]["row"].tolist() == [row + 1]


def test_copy_with_one_input_retyped_is_listed_and_shares_a_fold(make_beams):
    beams = make_beams().assign(a=np.random.default_rng(1).uniform(1, 6, 96).round(2))
    frame = pd.concat([beams, beams.iloc[[20]].assign(source="Survey", **{"f [MPa]": 99.0})])
    table = review_frame(frame)["retyped_copies"]
    assert table[["row", "first_row", "column", "value"]].to_numpy().tolist() == [[97, 21, "f", 99.0]]
    for seed in range(3):
        assert all(
            (20 in rows) == (96 in rows) for _, rows in partition_dataset(read_table(frame).tests("V"), seed).folds
        )


def test_series_in_an_input_without_effect_has_no_retyped_copies(make_beams):
    beams, rng = make_beams().drop(columns="source"), np.random.default_rng(1)
    series = [beams.assign(age=age, **{"V [kN]": beams["V [kN]"] * rng.lognormal(0, 0.05, 96)}) for age in (7, 28, 90)]
    assert "retyped_copies" not in review_frame(pd.concat(series))


def test_repeats_keep_the_first_listing_that_is_not_excluded(make_beams):
    beams = make_beams()
    rounded = beams.iloc[[20]].round(0).assign(source="Survey")
    other_width = beams.iloc[[30]].assign(source="Survey", **{"b [mm]": 500})
    replicate = beams.iloc[[40]].assign(**{"V [kN]": beams.loc[40, "V [kN]"] * 1.005})
    frame = pd.concat([beams, beams.iloc[[3]], rounded, other_width, replicate])
    assert list_repeats(frame) == (97, 98)
    assert list_repeats(frame, {"study": "Lab 2", "reason": "Superseded"}) == (97,)


def test_equal_rows_of_different_groups_are_not_repeats_if_inputs_are_few():
    frame = pd.DataFrame({"source": list("AAABBB"), "d": [20, 200, 200, 20, 300, 400], "V": [1, 0.9, 0.9, 1, 0.8, 0.7]})
    assert list_repeats(frame) == (3,)


@pytest.mark.usefixtures("small_forests")
def test_exact_law_has_no_outliers_although_its_pole_misleads_their_model():
    x, z = np.random.default_rng(0).uniform(1, 5, (2, 60))
    frame = pd.DataFrame({"x": x, "z": z, "V": 2 / (x - z)})
    assert "outliers" in review_frame(frame)
    assert eqgen.fit(frame, "V", form="k/(x - z)", n_jobs=1).review.find("outliers") is None

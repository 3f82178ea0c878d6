import numpy as np
import pandas as pd
import pytest

from eqgen.core.errors import InputError
from eqgen.data import read_table
from eqgen.data.namespace import ColumnNamespace
from eqgen.diagnostics.coverage import measure_range_coverage
from eqgen.diagnostics.duplicates import report_duplicate_rows, report_linked_labels, report_retyped_copies
from eqgen.diagnostics.flags import evaluate_flags, summarize_flag
from eqgen.diagnostics.leakage import detect_target_leakage
from eqgen.diagnostics.unit_errors import detect_unit_errors
from eqgen.model_selection.duplicates import find_duplicates
from eqgen.model_selection.partition import partition_dataset


def read_dataset(frame):
    return read_table(frame).tests("V")


def copy_rounded(frame, rows, label):
    """Return `rows` rounded and relabelled, as in a later compilation."""
    return frame.iloc[rows].round({"b [mm]": 0, "d [mm]": 0, "f [MPa]": 0, "V [kN]": 1}).assign(source=label)


def test_clean_data_rarely_gives_false_positives(make_beams):
    datasets = [read_dataset(make_beams(seed=seed)) for seed in range(30)]
    assert not any(detect_unit_errors(dataset) or detect_target_leakage(dataset) for dataset in datasets)
    assert sum(report_duplicate_rows(find_duplicates(dataset)) is not None for dataset in datasets) <= 2


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_leakage_is_found_at_extreme_magnitudes(scale):
    a, b = np.random.default_rng(0).normal(size=(2, 40)) * scale
    dataset = read_dataset(pd.DataFrame({"a": a, "b": b, "V": a - 2 * b}))
    assert detect_target_leakage(dataset).table["input"].tolist() == ["a", "b"]


def test_skipped_search_for_retyped_copies_is_reported(monkeypatch):
    monkeypatch.setattr("eqgen.model_selection.duplicates.MAX_RETYPED_SEARCH_ROWS", 30)
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (31, 5)), columns=[*"abcdV"])
    assert "not sought" in report_retyped_copies(find_duplicates(read_dataset(frame))).sentences[0]
    assert report_retyped_copies(find_duplicates(read_dataset(frame[:30]))) is None


def test_duplicates_are_adjacent_with_file_row_numbers(make_beams, tmp_path):
    beams = make_beams()
    pd.concat([beams, beams.iloc[[3]], copy_rounded(beams, [20], "Survey")]).to_csv(tmp_path / "b.csv", index=False)
    table = report_duplicate_rows(find_duplicates(read_dataset(tmp_path / "b.csv"))).table
    assert table[["set", "match", "row"]].to_numpy().tolist() == [
        [1, "exact", 5], [1, "exact", 98], [2, "near", 22], [2, "near", 99],
    ]  # fmt: skip


def test_relabelled_group_shares_fold_with_original(make_beams):
    beams = make_beams()
    dataset = read_dataset(pd.concat([beams, copy_rounded(beams, range(8, 12), "Survey")]))
    for seed in range(5):
        partition = partition_dataset(dataset, seed)
        for _, held_out in partition.folds:
            assert ("Survey" in dataset.groups[held_out]) == ("Lab 1" in dataset.groups[held_out])
    assert report_linked_labels(partition).table.to_numpy().tolist() == [["Lab 1", "Survey", 4, True]]


def test_label_linked_to_every_group_neither_merges_them_nor_leaks(make_beams):
    beams = make_beams()
    originals = np.arange(0, 96, 8)
    partition = partition_dataset(read_dataset(pd.concat([beams, copy_rounded(beams, originals, "Survey")])), 0)
    assert len(partition.folds) == 5
    assert max(len(held_out) for _, held_out in partition.folds) < 40
    for training, held_out in partition.folds:
        for pair in zip(originals, range(96, 108), strict=True):
            assert not (np.isin(pair, training).any() and np.isin(pair, held_out).any())


def test_near_duplicates_share_fold_without_groups(make_beams):
    beams = make_beams()
    frame = pd.concat([beams, copy_rounded(beams, range(20), "")]).drop(columns="source")
    for _, held_out in partition_dataset(read_dataset(frame), 0).folds:
        assert (np.isin(np.arange(20), held_out) == np.isin(np.arange(96, 116), held_out)).all()


def test_chance_neighbors_in_dense_data_are_not_duplicates(make_beams):
    assert report_duplicate_rows(find_duplicates(read_dataset(make_beams(group_count=50, group_size=200)))) is None


@pytest.mark.parametrize(("column", "factor"), [("f [MPa]", 145), ("d [mm]", 1 / 25.4), ("V [kN]", 1000)])
def test_unit_error_reports_rows_and_corrected_values(make_beams, column, factor):
    beams = make_beams()
    expected = beams.loc[16:23, column].to_numpy().copy()
    beams.loc[16:23, column] *= factor
    table = detect_unit_errors(read_dataset(beams)).table
    assert table["row"].tolist() == list(range(17, 25))
    assert table["corrected"].to_numpy() == pytest.approx(expected, rel=1e-3)


def test_consistent_large_specimen_is_not_a_unit_error(make_beams):
    beams = make_beams()
    beams.loc[5, ["b [mm]", "V [kN]"]] *= 25.4
    assert detect_unit_errors(read_dataset(beams)) is None


def test_input_derived_from_target_is_detected(make_beams):
    beams = make_beams()
    beams["v [MPa]"] = (1000 * beams["V [kN]"] / beams["b [mm]"] / beams["d [mm]"]).round(2)
    beams.loc[7, "v [MPa]"] *= 1.5  # A typing error must not hide it.
    table = detect_target_leakage(read_dataset(beams)).table
    assert table.to_numpy().tolist() == [["b", False], ["d", False], ["v", True]]


def test_coverage_counts_rows_and_groups_and_reports_sparse_end():
    depths = np.r_[np.linspace(100, 290, 50), 950, 1100]
    diagnostic = measure_range_coverage({"d": depths}, np.r_[np.arange(50) // 10, 5, 5])
    assert diagnostic.table[["tests", "studies"]].to_numpy().tolist() == [[50, 5], [0, 0], [0, 0], [0, 0], [2, 1]]
    assert "d > 290 (2 tests, one study)" in diagnostic.sentences[0]


def test_flag_counts_by_group_and_skips_missing_values(make_beams):
    beams = make_beams().assign(limit=1e6)
    beams.loc[[0, 1, 9], "limit"], beams.loc[30, "limit"] = 1.0, np.nan
    table = read_table(beams)
    dataset, namespace = table.tests("V", ["b", "d", "f"]), ColumnNamespace(table, ())
    (flag,) = evaluate_flags(namespace, dataset, ["not V < limit"])
    assert summarize_flag(flag, dataset).table.to_numpy().tolist() == [
        [1, "Lab 0", 2, 8], [2, "Lab 0", 2, 8], [10, "Lab 1", 1, 8],
    ]  # fmt: skip
    assert np.flatnonzero(flag.is_unknown).tolist() == [30]
    with pytest.raises(InputError, match=r"flag='V > missing'.*no column"):
        evaluate_flags(namespace, dataset, ["V > missing"])


def test_linked_labels_are_detected_in_real_database(reference_data):
    dataset = read_table(reference_data / "as_found" / "frp_beam_shear.xls").tests("Vexp", where="a_d >= 2.5")
    pairs = {pair[:2] for pair in find_duplicates(dataset).links}
    assert {("Tariq and Newhook", "Tariq and Newhook[13]"), ("Kaszubska et al.", "Kotynia et al.")} <= pairs

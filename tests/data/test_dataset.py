import numpy as np
import pandas as pd
import pytest

import eqgen


@pytest.fixture
def dataset():
    a = np.arange(1.0, 13)
    frame = pd.DataFrame({"lab": [*"AB"] * 6, "kind": [*"pqr"] * 4, "a": a**2, "d": 2 * a + 1, "V": a**3})
    return eqgen.read_table(frame).tests("V", inputs="d,r,kind", group="lab", define=["r = a/d"])


def test_select_rows_keeps_all_row_attributes_aligned(dataset):
    subset = dataset.select_rows(np.array([3, 0]))
    assert subset.y.tolist() == [64, 1]
    assert subset.features.to_dict("list") == {"d": [9, 3], "r": [16 / 9, 1 / 3], "kind": ["p", "p"]}
    assert subset.groups.tolist() == ["B", "A"]
    assert subset.row_numbers.tolist() == dataset.row_numbers[[3, 0]].tolist()


def test_new_rows_recompute_terms_and_have_no_provenance(dataset):
    values = {variable: 2 * column if variable.name == "a" else column for variable, column in dataset.values.items()}
    combined = dataset.concatenate(dataset.with_rows(values, dataset.measured)).select_rows(np.array([0, 12]))
    assert combined.columns["r"].tolist() == [1 / 3, 2 / 3]
    assert combined.groups is None and not len(combined.row_numbers)

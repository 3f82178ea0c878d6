"""Every command partitions synthetic data as `fit` does."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.data.ledger.apply import apply_ledger
from eqgen.data.ledger.entries import Ledger
from eqgen.model_selection.partition import partition_dataset

pytestmark = pytest.mark.usefixtures("small_forests")

FORM = {"form": "k*b*d^p*sqrt(f)", "n_jobs": 1}


def simulate_beams(has_groups=True):
    """Return 20 groups of 5 rows. Rows 101 to 110 are near duplicates from 10 groups, each under another label."""
    rng = np.random.default_rng(0)
    b, d, f = rng.uniform([100, 150, 20], [400, 900, 90], (100, 3)).T
    shear = 0.002 * b * d**0.8 * f**0.5 * rng.lognormal(0, 0.08, 100)
    labels = np.repeat([f"Lab {number}" for number in range(20)], 5)
    beams = pd.DataFrame({"source": labels, "b [mm]": b, "d [mm]": d, "f [MPa]": f, "V [kN]": shear})
    copies = beams.iloc[0:50:5].assign(source=labels[50::5], **{"f [MPa]": lambda rows: rows["f [MPa]"] * 1.002})
    beams = pd.concat([beams, copies], ignore_index=True)
    return beams if has_groups else beams.drop(columns="source")


@pytest.mark.parametrize("has_groups", [True, False])
def test_train_check_and_trends_use_the_folds_of_fit(has_groups):
    beams = simulate_beams(has_groups)
    result = eqgen.fit(beams, "V", **FORM)
    assert result.folds[100:].tolist() == result.folds[0:50:5].tolist()
    trained = eqgen.train(beams, "V", ["linear"]).predictions()
    assert trained["set"].tolist() == [f"fold {number}" for number in result.folds]
    checked = eqgen.check(beams, "V", surrogates=["linear"]).evaluation.models[0].predicted
    np.testing.assert_array_equal(checked, trained["linear held out"])
    trends = eqgen.trends(beams, "V", "linear").held_out["surrogate"]
    np.testing.assert_allclose(trends, trained["linear held out"], atol=0.002 * np.ptp(beams["V [kN]"]))


@pytest.mark.parametrize("has_groups", [True, False])
@pytest.mark.parametrize("method", ["random", "striped", "blocked", "matched"])
def test_single_split_keeps_near_duplicates_in_one_set(method, has_groups):
    dataset = eqgen.read_table(simulate_beams(has_groups)).tests("V")
    for rows in vars(partition_dataset(dataset, 0).draw_split(eqgen.SplitPlan(method))).values():
        assert np.isin(range(100, 110), rows).tolist() == np.isin(range(0, 50, 5), rows).tolist()


@pytest.mark.parametrize("by_ledger", [True, False])
def test_linked_labels_stay_together_after_linking_rows_are_excluded(by_ledger):
    table = eqgen.read_table(simulate_beams().assign(listing=["first"] * 100 + ["second"] * 10))
    ledger = Ledger.from_toml({"exclude": [{"rows": ["101-110"], "reason": "Repeats"}]})
    dataset = (
        apply_ledger(table, ledger, None).tests("V") if by_ledger else table.tests("V", where='listing == "first"')
    )
    assert len(dataset) == 100
    for _, held_out in partition_dataset(dataset, 0).folds:
        assert np.isin(range(50), held_out).tolist() == np.isin(range(50, 100), held_out).tolist()

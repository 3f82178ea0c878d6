"""A ledger's row numbers after its synthetic table has been edited."""

import numpy as np
import pandas as pd
import pytest

from eqgen import InputError, read_table
from eqgen.data.ledger.entries import Ledger
from eqgen.data.ledger.lock import LedgerLock, RowOrder
from eqgen.data.ledger.row_tracking import renumber_ledger, resolve_rows

BEAMS = pd.DataFrame(np.random.default_rng(0).uniform(10, 99, (20, 4)).round(1), columns=["b", "d", "f", "V"])
BEAMS.loc[19] = BEAMS.loc[0]


def create_ledger(rows, reason="Bond"):
    return Ledger.from_toml({"exclude": [{"rows": rows, "reason": reason}]})


@pytest.fixture
def run_study(tmp_path):
    """Return a function that resolves a ledger's rows in a frame, and saves the lock as a study does."""

    def run(frame, ledger):
        table, path = read_table(frame), tmp_path / "study.lock"
        rows = resolve_rows(ledger, table, LedgerLock.load(path))
        path.write_text(LedgerLock.create(table, RowOrder.from_table(table), rows).to_json(), encoding="utf-8")
        return [row for entry in renumber_ledger(ledger, table, rows)[0].exclude for row in entry.rows]

    return run


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (BEAMS, [4, "7-8"]),
        (BEAMS[::-1], [17, 14, 13]),
        (BEAMS.drop(index=1), [3, 6, 7]),
        (
            BEAMS[::-1].assign(comment="checked", **{"No.": range(1, 21)})[["V", "comment", "No.", "b", "d", "f"]],
            [17, 14, 13],
        ),
        (BEAMS.assign(V=BEAMS["V"] / 2), [4, "7-8"]),
        (pd.concat([BEAMS, BEAMS[:2] + 1]), [4, "7-8"]),
    ],
    ids=["unchanged", "reversed", "row deleted", "columns added", "values edited", "rows appended"],
)
def test_rows_are_tracked_over_repeated_runs(run_study, edited, expected):
    ledger = create_ledger([4, "7-8"])
    run_study(BEAMS, ledger)
    assert run_study(edited, ledger) == run_study(edited, ledger) == expected


def test_new_entry_uses_current_row_numbers_after_a_reorder(run_study):
    run_study(BEAMS, create_ledger([4]))
    run_study(BEAMS[::-1], create_ledger([4]))
    both = Ledger(exclude=create_ledger([4]).exclude + create_ledger([4]).exclude)
    assert run_study(BEAMS[::-1], both) == [17, 4]


def test_an_entry_that_is_retyped_with_the_new_row_numbers_keeps_its_tests(run_study):
    extended = pd.concat([BEAMS[:1] + 1, BEAMS])
    run_study(BEAMS, create_ledger([5, 6]))
    assert run_study(extended, create_ledger([5, 6])) == run_study(extended, create_ledger([6, 7])) == [6, 7]


def test_duplicate_rows_resolve_to_distinct_row_numbers(run_study):
    ledger = create_ledger([1, 20])
    run_study(BEAMS, ledger)
    assert sorted(run_study(BEAMS.iloc[np.roll(range(20), 3)], ledger)) == [3, 4]


@pytest.mark.parametrize(("row", "deleted"), [(4, 3), (1, 0)], ids=["the test", "the excluded one of two copies"])
def test_a_deleted_test_does_not_pass_its_exclusion_to_another(run_study, row, deleted):
    run_study(BEAMS, create_ledger([row]))
    with pytest.raises(InputError, match="changed or removed"):
        run_study(BEAMS.drop(index=deleted), create_ledger([row]))


def test_editing_the_reason_of_a_moved_entry_is_rejected(run_study):
    run_study(BEAMS, create_ledger([4]))
    run_study(BEAMS[::-1], create_ledger([4]))
    with pytest.raises(InputError, match="numbered before the file was reordered"):
        run_study(BEAMS[::-1], create_ledger([4], "Failed in bond"))

import numpy as np
import pytest

from eqgen.evaluation.conditions import filter_by_conditions
from eqgen.expressions import Variable, parse_condition
from eqgen.expressions.validity.conditions import Condition


@pytest.mark.parametrize(
    ("allow_empty", "expected_rows", "expected_dropped"),
    [(False, [2, 3], {"d > 2": [1]}), (True, [], {"d > 2": [1], "d > 9": [2, 3]})],
)
def test_filter_skips_unavailable_variables_and_keeps_a_row_by_default(allow_empty, expected_rows, expected_dropped):
    conditions = [Condition(parse_condition(text), (Variable(text[0]),)) for text in ("h > 1", "d > 2", "d > 9")]
    columns, rows = {"d": np.array([1.0, 2, 3, 4])}, np.array([False, True, True, True])
    rows, dropped = filter_by_conditions(conditions, columns, rows, allow_empty=allow_empty)
    assert np.flatnonzero(rows).tolist() == expected_rows
    assert {condition.text: np.flatnonzero(mask).tolist() for condition, mask in dropped} == expected_dropped

import pytest
from scipy import stats

from eqgen.model_selection import compute_t_critical_value


@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.95, 0.999])
def test_t_critical_values_match_scipy(confidence):
    for degrees_of_freedom in (1, 2, 3.7, 30, 1000, 1e6):
        assert compute_t_critical_value(confidence, degrees_of_freedom) == pytest.approx(
            stats.t.ppf((1 + confidence) / 2, degrees_of_freedom), rel=1e-5
        )

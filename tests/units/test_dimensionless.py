import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eqgen.units import enumerate_dimensionless_groups

# Exponents of mass, length and time, from any handbook.
DIMENSIONS = {
    "mm": (0, 1, 0),
    "mm^2": (0, 2, 0),
    "mm^6": (0, 6, 0),
    "MPa": (1, -1, -2),
    "kN": (1, 1, -2),
    "kg/m^3": (1, -3, 0),
    "m/s": (0, 1, -1),
    "Pa*s": (1, -1, -1),
    "Hz": (0, 0, -1),
    "MPa*m^0.5": (1, -0.5, -2),
    "%": (0, 0, 0),
}
unit_lists = st.lists(st.sampled_from(list(DIMENSIONS)), min_size=1, max_size=9)


def test_pipe_flow_gives_reynolds_number():
    assert enumerate_dimensionless_groups(["kg/m3", "m/s", "m", "Pa s"], 10) == [(1, 1, 1, -1)]


def test_like_quantities_become_ratios():
    assert enumerate_dimensionless_groups(["mm", "mm", "MPa", "Mpa"], 10) == [(1, -1, 0, 0), (0, 0, 1, -1)]


def test_celsius_and_unknown_units_are_excluded():
    units = ["°C", "°C", "dB", "dB", "", "", "K", "K"]
    assert enumerate_dimensionless_groups(units, 10) == [(0, 0, 0, 0, 0, 0, 1, -1)]


@given(unit_lists)
def test_groups_are_dimensionless_bounded_and_distinct(units):
    groups = enumerate_dimensionless_groups(units, 200)
    assert len({*groups, *(tuple(-exponent for exponent in group) for group in groups)}) == 2 * len(groups)
    for group in groups:
        assert not (np.array(group) @ [DIMENSIONS[unit] for unit in units]).any()
        assert 2 <= np.count_nonzero(group) <= 4
        assert max(map(abs, group)) <= 2


def test_groups_start_with_ratios_and_include_shear_stress_ratio():
    b_d_fc_V = ["mm", "mm", "MPa", "kN"]
    assert enumerate_dimensionless_groups(b_d_fc_V, 1) == [(1, -1, 0, 0)]
    assert (1, 1, 1, -1) in enumerate_dimensionless_groups(b_d_fc_V, 10)

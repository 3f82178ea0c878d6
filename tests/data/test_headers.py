import keyword

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqgen.data import infer_variables, parse_headers
from eqgen.data.headers import format_header


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("f'c (Mpa)", "fc", "MPa"),
        ("d(mm)", "d", "mm"),
        ("T（℃）", "T", "°C"),
        ("k (W/(m K))", "k", "W/m/K"),
        ("N [blows]", "N", "blows"),
        ("SPL (dB)", "SPL", "dB"),
        ("λ [-]", "lambda_", "-"),
        ("w, %", "w", "%"),
        ("a/d", "a_d", ""),
        ("Steel (top)", "Steel_top", ""),
        ("V (cal)", "V_cal", ""),
        ("V [12]", "V_12", ""),
        ("Shear span ratio (a/d)", "a_d", ""),
        ("Effective depth, d (mm)", "d", "mm"),
        ("Yield strength f_y (MPa)", "f_y", "MPa"),
        ("Modulus of rupture (MPa, measured)", "MR", "MPa"),
        ("Lime (binder 2)(% by mass)", "Lime", "% by mass"),
        ("compressive_strength", "compressive_strength", ""),
        ("ρf/配筋率", "rho_f", ""),
        ("(mm)", "x1", "mm"),
        ("Slab Depth hs (mm)", "hs", "mm"),
        ("Effective Particle Size D10 (mm)", "D10", "mm"),
        ("Concrete strength fck at 28 days (MPa)", "fck", "MPa"),
        ("Stirrup area Asw (mm2)", "Asw", "mm^2"),
        ("Reinforcement ratio ρl (%)", "rho_l", "%"),
        ("Pu (kN) from the report", "Pu", "kN"),
        ("Vexp: measured shear (kN)", "Vexp", "kN"),
        ("Height (h) [m]", "h", "m"),
        ("Spacing of ties (s) [in.]", "s", "in"),
        ("Effective depth (d)", "d", ""),
        ("Age (d)", "Age", "day"),
        ("Axial load (N)", "Axial_load", "N"),
        ("Fly ash", "Fly_ash", ""),
        ("Hm0 toe [m]", "Hm0_toe", "m"),
        ("Delta T (K)", "Delta_T", "K"),
        ("Thickness of FRP (mm)", "TF", "mm"),
        ("Drift ratio at Vmax (%)", "DRV", "%"),
        ("ln(V)", "ln_V", ""),
        ("Log10 (N)", "Log10_N", ""),
        ("log(cycles)", "log_cycles", ""),
        ("sin(A)", "sin_A", ""),
        ("exp(h)", "exp_h", ""),
        ("sqrt(d) [mm^0.5]", "sqrt_d", "mm^0.5"),
        ("ln (mm)", "ln", "mm"),
        ("Exp (kN)", "Exp", "kN"),
        ("Strength at 28 d (MPa)", "SD28", "MPa"),
        ("Type I cement (kg/m3)", "TIC", "kg/m^3"),
        ("d_mm", "d_mm", "mm"),
        ("N_kN", "N_kN", "kN"),
        ("P/kN", "P_kN", "kN"),
        ("Nutzhöhe d in mm", "d", "mm"),
        ("Density, kg/m3", "Density", "kg/m^3"),
        ("Прочность Rb, МПа", "Rb", "MPa"),
        ("f_cm", "f_cm", ""),
        ("k_kN_mm", "k_kN_mm", ""),
        ("log_P_kN", "log_P_kN", ""),
        ("pores/mm", "pores_mm", ""),
        ("e_at_100_kPa", "e_at_100_kPa", ""),
    ],
)
def test_a_header_gives_a_symbol_and_a_unit(header, name, unit):
    (variable,) = parse_headers([header])
    assert (variable.name, variable.unit, variable.header) == (name, unit, header)


def test_exact_header_has_priority_for_a_duplicate_name():
    assert [v.name for v in parse_headers(["f'c", "fc (MPa)", "fc_2", "fc"])] == ["fc_3", "fc_4", "fc_2", "fc"]


def test_arrays_get_default_names():
    inputs, target = infer_variables(np.ones((3, 2)), np.ones(3))
    assert [variable.name for variable in (*inputs, target)] == ["x0", "x1", "y"]


fragments = st.sampled_from([*"()[]/,'_ %-#12dρλ²配\n", "mm", "MPa", "fc", "lambda", "Effective depth", "x1", "kg"])
headers = st.lists(st.text(max_size=12) | st.lists(fragments, max_size=8).map("".join), min_size=2, max_size=6)


@given(headers)
def test_any_headers_give_distinct_identifiers(texts):
    names = [variable.name for variable in parse_headers(texts)]
    assert len(set(names)) == len(texts)
    assert all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in names)


@given(headers)
def test_names_and_units_round_trip_through_a_dataframe(texts):
    variables = parse_headers(texts)[::-1]
    *columns, name = map(format_header, variables)
    inputs, target = infer_variables(pd.DataFrame(columns=columns), pd.Series(name=name))
    assert [(v.name, v.unit) for v in (*inputs, target)] == [(v.name, v.unit) for v in variables]

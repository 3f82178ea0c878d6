import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eqgen
from eqgen import InputError

pytestmark = pytest.mark.filterwarnings("ignore::eqgen.RangeWarning")


def evaluate_reference(name, **inputs):
    return eqgen.reference(name).equation(**inputs)


def test_every_reference_has_a_source_units_and_a_range():
    library = eqgen.references()
    assert len(library) > 30
    for entry in library:
        assert entry.title and entry.source and entry.checked and entry.equation.validity, entry.name
        assert all(variable.unit and variable.description for variable in entry.equation.inputs), entry.name


@given(d=st.floats(50, 2000), f_c=st.floats(12, 90), rho_l=st.floats(0.0005, 0.04))
def test_eurocode_shear_and_punching_agree_with_structuralcodes(d, f_c, rho_l):
    from structuralcodes.codes.ec2_2004 import VRdc

    def compute_expected(width):
        return VRdc(f_c, d, rho_l * width * d, width, NEd=0, Ac=width * d, fcd=f_c, gamma_c=1) / 1000

    assert evaluate_reference("shear-en1992", d=d, b_w=300, rho_l=rho_l, f_c=f_c, a_d=3) == pytest.approx(
        compute_expected(300)
    )
    # Eq. 6.47 is the stress of Eq. 6.2, on a perimeter at 2d from the column.
    assert evaluate_reference("punching-en1992", d=d, c=250, rho_l=rho_l, f_c=f_c) == pytest.approx(
        compute_expected(1000 + 2 * math.pi * 2 * d)
    )


def test_blasius_agrees_with_fluids():
    from fluids.friction import Blasius

    assert evaluate_reference("pipe-blasius-darcy", Re=2e4) == pytest.approx(Blasius(2e4))
    assert evaluate_reference("pipe-blasius-fanning", Re=2e4) == pytest.approx(Blasius(2e4) / 4)


@pytest.mark.parametrize(
    ("aggregate", "table"),
    [
        ("siliceous", [1, 1, 0.95, 0.85, 0.75, 0.60, 0.45, 0.30, 0.15, 0.08, 0.04, 0.01, 0]),
        ("calcareous", [1, 1, 0.97, 0.91, 0.85, 0.74, 0.60, 0.43, 0.27, 0.15, 0.06, 0.02, 0]),
    ],
)
def test_eurocode_fire_table_is_interpolated(aggregate, table):
    T = np.arange(20, 1201, 10)
    expected = np.interp(T, [20, *range(100, 1201, 100)], table)
    np.testing.assert_allclose(evaluate_reference(f"fire-en1992-{aggregate}", f_c=1, T=T), expected, atol=1e-12)


@pytest.mark.parametrize("entry", [e for e in eqgen.references() if "Table 1," in e.source], ids=lambda e: e.name)
def test_fire_relations_decrease_continuously_from_full_strength(entry):
    """A mistyped constant would show as a step between two branches."""
    (bound,) = entry.equation.validity
    retention = entry.equation(f_c=1, T=np.arange(20, min(bound.high, 1200)))
    assert retention[0] == pytest.approx(1, abs=0.021)
    steps = np.diff(retention[retention > 0])  # One relation is printed with a final drop to zero.
    assert steps.min() > -0.05 and steps.max() < 0.025
    assert -0.001 < retention[-1] < 0.2


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("fire-ali-2025-normal-as-printed", {"f_c": 31, "T": 309}, 17.29),
        ("fire-ali-2025-high-as-printed", {"f_c": 106, "T": 350}, 7.59),
        ("fire-nist-tn1681", {"f_c": 40, "T": 620}, 23.968),
        ("fire-nist-tn1681", {"f_c": 100, "T": 300}, 75),
        ("column-power-law", {"c": 300, "h": 150, "f_cc": 60, "f_cj": 30}, 41.4267),
        ("column-aci318-19", {"f_cc": 40, "f_cj": 30}, 40),
        ("column-aci318-19", {"f_cc": 60, "f_cj": 30}, 30),
        ("column-csa-a23-edge", {"f_cc": 60, "f_cj": 30}, 42),
        ("column-kayani-corner", {"f_cc": 60, "f_cj": 30}, 36),
        ("column-ospina-alexander-edge", {"f_cc": 40, "f_cj": 30}, 40),
        ("shear-aci318-19", {"d": 1750, "b_w": 400, "rho_l": 0.008, "f_c": 25, "a_d": 3}, 231),
        ("soil-terzaghi-peck", {"LL": 60}, 0.45),
    ],
)
def test_reference_matches_worked_example(name, inputs, expected):
    assert evaluate_reference(name, **inputs) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("shear-en1992-2023", (518, 116, 0.00183, 34.2, 414, 18.4), 44.0606),
        ("shear-en1992-2023", (176, 480, 0.0188, 93, 380, 5.22), 132.951),
        ("shear-en1992-2023", (90.2, 540, 0.0019, 16.4, 361, 28.5), 68.4432),
        ("punching-en1992-2023", (518, 103, 0.00183, 34.2, 18.4), 1182.53),
        ("punching-en1992-2023", (176, 559, 0.0188, 93, 5.22), 1238.41),
        ("punching-en1992-2023", (90.2, 281, 0.0019, 16.4, 28.5), 137.044),
        ("shear-mc2010", (518, 116, 0.00183, 34.2, 18.4, 6.8), 19.3778),
        ("shear-mc2010", (176, 480, 0.0188, 93, 5.22, 2.16), 137.71),
        ("shear-mc2010", (90.2, 540, 0.0019, 16.4, 28.5, 6.32), 15.9321),
        ("punching-mc2010", (518, 103, 226, 34.2, 414, 18.4), 2781.07),
        ("punching-mc2010", (176, 559, 1050, 93, 380, 5.22), 712.613),
        ("punching-mc2010", (90.2, 281, 206, 16.4, 361, 28.5), 240.988),
        ("cfst-en1994", (885, 7.41, 773, 414, 34.2), 35395.9),
        ("cfst-en1994", (189, 10.6, 399, 380, 93), 5333.8),
        ("cfst-en1994", (374, 2.29, 2190, 361, 16.4), 2922.4),
        ("cfst-aisc360", (885, 7.41, 773, 414, 34.2), 22274.7),
        ("cfst-aisc360", (189, 10.6, 399, 380, 93), 4192.34),
        ("cfst-aisc360", (374, 2.29, 2190, 361, 16.4), 2068.07),
        ("deep-beam-strut-and-tie", (634, 518, 116, 226, 64.8, 0.00183, 34.2, 414), 93.9081),
        ("deep-beam-strut-and-tie", (209, 176, 480, 1050, 338, 0.0188, 93, 380), 53.9544),
        ("deep-beam-strut-and-tie", (103, 90.2, 540, 206, 375, 0.0019, 16.4, 361), 13.1657),
        ("overtopping-eurotop-2018", (1.61, 6.83, 1.24, 4.07, 0.75), 0.0691389),
        ("overtopping-eurotop-2018", (0.585, 7.7, 1.49, 6.68, 0.512), 1.50833e-07),
        ("overtopping-eurotop-2018", (1.75, 11.4, 1.28, 5.22, 0.422), 0.0204517),
        ("scour-hec18", (0.153, 0.821, 1.44), 0.452639),
        ("scour-hec18", (3.5, 0.444, 1.7), 3.42219),
        ("scour-hec18", (2.42, 0.159, 1.67), 2.32599),
    ],
)
def test_reference_matches_an_independent_implementation(name, values, expected):
    """`expected` is from the packages in benchmarks/reference_agreement.py. `values` are in the order of [symbols]."""
    equation = eqgen.reference(name).equation
    inputs = dict(zip((variable.name for variable in equation.required_inputs), values, strict=True))
    assert equation.evaluate(inputs) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(
    ("name", "database", "target", "expected"),
    [
        ("punching-en1992", "punching_522", "V_u", (522, 1.216, 0.221)),
        ("punching-aci318-14", "punching_522", "V_u", (522, 1.413, 0.280)),
        ("frp-shear-aci440-1r", "frp_beam_shear", "V_u", (625, 3.228, 0.824)),
        ("cfst-squash-load", "cfst_circular", "N_u", (1305, 1.106, 0.238)),
        ("frp-bond-chen-teng", "frp_concrete_bond", "P_u", (855, 1.233, 0.287)),
    ],
)
def test_statistics_on_public_databases_match_an_independent_calculation(
    reference_data, name, database, target, expected
):
    (score,) = eqgen.check(eqgen.read_table(reference_data / "databases" / f"{database}.csv"), target, name).verdicts
    scores = score.overall.scores
    assert (scores.n, scores.mean, scores.cov) == pytest.approx(expected, abs=5e-4)
    if database == "frp_beam_shear":
        assert (score.inside.scores.n, score.inside.scores.cov) == pytest.approx((444, 0.409), abs=5e-4)


USER_REFERENCE = 'formula = "V = 2*d"\n[symbols]\n"V [kN]" = "shear"\n"d [m]" = "depth"\n[range]\nd = [0.1, inf]\n'


def test_user_reference_is_loaded_from_toml(tmp_path):
    (path := tmp_path / "ours.toml").write_text(USER_REFERENCE, encoding="utf-8-sig")
    prediction = eqgen.predict(path, values={"d": "50 mm"})
    assert (prediction.values[0], prediction.list_flags()) == (0.1, ["outside 0.1 <= d"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2*d", "2*h", "lacks h"),
        ("[range]", "[ranges]", '"ranges" is not a setting'),
        ("[0.1, inf]", "[2, 1]", "must be"),
        ('"V = 2*d"', "V = 2*d", "not TOML"),
        ("d = [", "h = [", "lacks h"),
    ],
)
def test_invalid_reference_error_names_the_file_and_cause(tmp_path, old, new, message):
    (path := tmp_path / "ours.toml").write_text(USER_REFERENCE.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"ours.toml.*{message}"):
        eqgen.reference(path)


def test_misspelt_name_is_not_parsed_as_a_subtraction():
    with pytest.raises(InputError, match='Did you mean "punching-en1992"'):
        eqgen.predict("punching-en1993")

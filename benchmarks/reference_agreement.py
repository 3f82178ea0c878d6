"""Compares built-in references with independent implementations on random cases, and prints the largest difference.

Usage: python benchmarks/reference_agreement.py
It needs: pip install blue-prints civilpy deltares-coastal-structures-toolbox norma-ntc pyaisc360 structuralcodes
"""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from civilpy.structural.strut_and_tie import StrutAndTieModel
from civilpy.water_resources.scour import pier_scour_csu
from deltares_coastal_structures_toolbox.functions.hydraulic.wave_overtopping import eurotop2018
from pyaisc360 import chapter_i
from pyntc.checks import composite
from scipy.optimize import brentq
from structuralcodes.codes import ec2_2004, ec2_2023, mc2010

import eqgen

CASE_COUNT = 500
KSI, INCH, FOOT, KIP = 6.894757293, 25.4, 0.3048, 4.448221615
RANGES = {
    **{"d": (80, 1500), "b_w": (100, 600), "c": (100, 800), "a": (200, 2500), "a_d": (2, 7), "d_g": (4, 32)},
    **{"rho_l": (0.001, 0.04), "f_c": (15, 100), "f_y": (235, 600), "w_bp": (50, 400), "h": (1.05, 1.25)},
    **{"D": (150, 900), "t": (2, 15), "L": (300, 9000), "b": (0.05, 4), "y": (0.05, 10), "V": (0.2, 4)},
    **{"H_m0": (0.5, 4), "T_m10": (4, 12), "R_c": (0.3, 4), "cot_alpha": (2, 7), "gamma_f": (0.4, 1)},
}


def load_formula(number: int) -> Any:
    """Return blue-prints' class for Formula 8.`number` of FprEN 1992-1-1:2023."""
    package = "blueprints.codes.eurocode.fpr_en_1992_1_1_2023.chapter_8_ultimate_limit_states"
    module = import_module(f"{package}.formula_8_{number}")
    return next(value for name, value in vars(module).items() if name.startswith(f"Form8Dot{number}"))


def compute_roughness(d_g: float, f_c: float) -> float:
    """Return d_dg, which blue-prints defines only in its documentation."""
    return min(16 + (d_g if f_c <= 60 else d_g * (60 / f_c) ** 2), 40)


def compute_en_shear(d: float, b_w: float, rho_l: float, f_c: float, f_y: float, d_g: float, **_: float) -> float:
    d_dg = compute_roughness(d_g, f_c)
    return load_formula(27)(1, rho_l, f_c, d_dg, d, load_formula(20)(1, f_c, f_y, d_dg, d)) * b_w * 0.9 * d / 1000


def compute_en_punching(d: float, c: float, rho_l: float, f_c: float, d_g: float, **_: float) -> float:
    perimeter = 4 * c + 2 * math.pi * d / 2
    stress = load_formula(94)(1, load_formula(96)(4 * c, perimeter), rho_l, f_c, compute_roughness(d_g, f_c), d)
    return stress * perimeter * d / 1000


def compute_mc_shear(d: float, b_w: float, rho_l: float, f_c: float, d_g: float, a_d: float, **_: float) -> float:
    def compute_margin(shear: float) -> float:
        loads = mc2010.create_load_dict(shear * (a_d - 1) * d, shear, 0, 0)
        return mc2010.v_rdc_approx2(f_c, 0.9 * d, b_w, d_g, 200000, rho_l * b_w * d, loads, 1) - shear

    return brentq(compute_margin, 1, 1e9) / 1000


def compute_mc_punching(d: float, c: float, a: float, f_c: float, f_y: float, d_g: float, **_: float) -> float:
    span = (a + c / 2) / 0.22
    k_psi = mc2010.k_psi(mc2010.k_dg(d_g), d, mc2010.psi_punching_level_one(span, span, f_y, d, 200000))
    return mc2010.v_rdc_punching(k_psi, 4 * c + math.pi * d, d, f_c, 1) / 1000


def compute_section(D: float, t: float) -> tuple[float, float, float, float]:
    """Return the areas and then the second moments of the tube and of its core."""
    outer, inner = D / 2, D / 2 - t
    area, moment = math.pi * inner**2, math.pi * inner**4 / 4
    return math.pi * outer**2 - area, area, math.pi * outer**4 / 4 - moment, moment


def compute_en_tube(D: float, t: float, L: float, f_y: float, f_c: float, **_: float) -> float:
    A_a, A_c, I_a, I_c = compute_section(D, t)
    stiffness = composite.composite_column_effective_stiffness(210000, I_a, 0, 0, ec2_2004.Ecm(f_c), I_c, 0, 0, 0)
    slenderness = math.sqrt((A_a * f_y + A_c * f_c) * L**2 / (math.pi**2 * stiffness))
    eta_a, eta_c = composite.composite_confinement_coefficients(slenderness, 0) if slenderness <= 0.5 else (1, 0)
    strengths = eta_a * f_y, f_c + eta_c * t / D * f_y
    squash = composite.composite_column_plastic_resistance(
        A_a, strengths[0], 1, A_c, strengths[1], 1, 0, 0, 1, filled=True
    )
    alpha = composite.composite_column_buckling_curve("filled", "y-y")[1]
    return composite.composite_column_buckling_resistance(slenderness, alpha, squash)[1] / 1000


def compute_aisc_tube(D: float, t: float, L: float, f_y: float, f_c: float, **_: float) -> float:
    A_s, A_c, I_s, I_c = compute_section(D / INCH, t / INCH)
    F_y, f_c, E_s = f_y / KSI, f_c / KSI, 29000
    E_c, classes = chapter_i.concrete_modulus(145, f_c), chapter_i.FlexuralSlenderness
    limits = {"lam": D / t, "lam_p": 0.15 * E_s / F_y, "lam_r": 0.19 * E_s / F_y}
    index = (D / t > limits["lam_p"]) + (D / t > limits["lam_r"])
    section = F_y, A_s, f_c, A_c, 0, E_s, E_c
    P_no, _citation = chapter_i.Pno_filled(
        (classes.COMPACT, classes.NONCOMPACT, classes.SLENDER)[index],
        chapter_i.Pp_filled(*section, round_section=True),
        chapter_i.Py_filled(*section),
        **limits,
        **{"Fcr": chapter_i.Fcr_filled_round(F_y, D / t, E_s), "As": A_s, "fc_prime": f_c, "Ac": A_c, "Ec": E_c},
    )
    stiffness = chapter_i.EIeff_filled(E_s, I_s, 0, chapter_i.C3_coefficient(A_s, 0, A_s + A_c), E_c, I_c)
    return chapter_i.composite_compressive_strength(P_no, chapter_i.Pe_composite(stiffness, L / INCH)).nominal * KIP


def compute_deep_beam(
    h: float, d: float, b_w: float, a: float, w_bp: float, rho_l: float, f_c: float, f_y: float, **_: float
) -> float:
    """Solve one shear span, whose top chord ends at the plane of symmetry, for a unit shear."""
    truss = StrutAndTieModel()
    for label, x, y in (("support", 0, 0), ("load", a, 0.9 * d), ("top", 2 * a, 0.9 * d), ("bottom", 2 * a, 0)):
        truss.add_node(label, x, y)
    members = [("support", "load"), ("support", "bottom"), ("load", "top")]
    for member in members:
        truss.add_member(*member)
    for label in ("top", "bottom", "support"):
        truss.add_support(label, fix_x=label != "support", fix_y=True)
    truss.add_load("load", fy=-1)
    forces = truss.solve()
    strut, tie, chord = (abs(forces[member]) for member in members)
    angle, strength = math.atan2(0.9 * d, a), ec2_2023.eta_cc(f_c) * f_c
    width = w_bp * math.sin(angle) + 2 * (h - d) * math.cos(angle)
    usages = (
        load_formula(113)(strut, width, b_w) / (load_formula(119)(math.degrees(angle)) * strength),
        load_formula(113)(chord, 0.2 * d, b_w) / strength,
        tie / (rho_l * b_w * d * f_y),
    )
    return 1 / max(usages) / 1000


def compute_overtopping(H_m0: float, T_m10: float, R_c: float, cot_alpha: float, gamma_f: float, **_: float) -> float:
    options = {"beta": 0.0, "gamma_f": gamma_f, "cot_alpha": cot_alpha, "use_best_fit": True}
    return eurotop2018.calculate_overtopping_discharge_q(H_m0, T_m10, R_c, **options)[0]


def compute_scour(b: float, y: float, V: float, **_: float) -> float:
    return pier_scour_csu(V / FOOT, y / FOOT, b / FOOT) * FOOT


IMPLEMENTATIONS: dict[str, Callable[..., float]] = {
    "shear-en1992-2023": compute_en_shear,
    "punching-en1992-2023": compute_en_punching,
    "shear-mc2010": compute_mc_shear,
    "punching-mc2010": compute_mc_punching,
    "cfst-en1994": compute_en_tube,
    "cfst-aisc360": compute_aisc_tube,
    "deep-beam-strut-and-tie": compute_deep_beam,
    "overtopping-eurotop-2018": compute_overtopping,
    "scour-hec18": compute_scour,
}


def sample_cases() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    columns = {name: np.exp(random.uniform(*np.log(limits), CASE_COUNT)) for name, limits in RANGES.items()}
    return columns | {"h": columns["h"] * columns["d"]}


if __name__ == "__main__":
    columns = sample_cases()
    cases = [dict(zip(columns, map(float, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    for name, compute in IMPLEMENTATIONS.items():
        equation = eqgen.reference(name).equation
        actual = equation.evaluate(columns | {"beta": 0.0, "B": 0.0})
        print(f"{name:26} {np.abs(actual / [compute(**case) for case in cases] - 1).max():.1e}")

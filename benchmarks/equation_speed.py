"""CPU time of the operations on an equation that a search repeats. The rows are synthetic."""

import re
import time
import timeit
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eqgen.expressions import Equation, evaluate_interval, verify_finite_and_sign

FORMULA = "V = 0.18*(a/d)^(-0.6)*f^0.33*b*d*min(1 + sqrt(200/d), 2)*(1 + 12*rho)"
UNPROVABLE = FORMULA + "*(f - 30)*(f - 30)"
CALLS, REPEATS = 50, 7


def measure_microseconds(action: Callable[[], object]) -> float:
    return min(timeit.repeat(action, timer=time.process_time, number=CALLS, repeat=REPEATS)) / CALLS * 1e6


def main() -> None:
    rng = np.random.default_rng(0)
    ranges = {"a": (200, 2000), "d": (150, 900), "f": (20, 90), "b": (100, 500), "rho": (0, 0.04)}
    columns = {name: rng.uniform(*span, 1000) for name, span in ranges.items()}
    a, d, f, b, rho = columns.values()
    equation, unprovable = (Equation.parse(formula).with_validity(columns) for formula in (FORMULA, UNPROVABLE))

    # sympy caches expressions, so each call gets new constants.
    uncached_equations = [
        Equation.parse(re.sub(r"[0-9.]{2,}", lambda _: f"{rng.uniform(0.1, 3):.3f}", FORMULA))
        for _ in range(2 * CALLS * REPEATS)
    ]

    def evaluate_with_numpy() -> object:
        return 0.18 * (a / d) ** -0.6 * f**0.33 * b * d * np.minimum(1 + np.sqrt(200 / d), 2) * (1 + 12 * rho)

    print(f"{equation.text}  (size {equation.size}, 1,000 rows)")
    for name, action in {
        "the same in hand-written numpy": evaluate_with_numpy,
        "evaluate": lambda: equation.evaluate(columns),
        "build": lambda: replace(equation),
        "with_validity": lambda: equation.with_validity(columns),
        "evaluate_interval": lambda: evaluate_interval(equation.expression, equation.validity),
        "proof, without bisection": lambda: verify_finite_and_sign(equation, sign=1),
        "proof, at its limit": lambda: verify_finite_and_sign(unprovable, sign=1),
        "to_sympy": lambda: uncached_equations.pop().to_sympy(),
        "size": lambda: uncached_equations.pop().size,
    }.items():
        print(f"{name:36}{measure_microseconds(action):8.0f} us")


if __name__ == "__main__":
    main()

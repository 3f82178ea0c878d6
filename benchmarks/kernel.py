"""The fitting kernel: its vector instructions, its allocations, and its speed on two cores. The rows are synthetic."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

os.environ["NUMBA_NRT_STATS"] = "1"  # numba reads this on import.

import numpy as np
from numba.core.runtime import rtsys
from synthetic import generate_synthetic_table

from eqgen import EquationRegressor
from eqgen.optimize import kernels
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.fitting import CompiledTerm
from eqgen.symbolic.canonical.terms import ONE, Compound, Term

ROWS, INPUTS, FITS = 1000, 8, 4000


def time_action(action: Callable[[int], object], cores: int) -> tuple[float, object]:
    """Return the least of three times in seconds, and the result."""
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        result = action(cores)
        runs.append(time.perf_counter() - started)
    return min(runs), result


def compare_cores(name: str, action: Callable[[int], object]) -> None:
    (serial_seconds, first), (parallel_seconds, second) = time_action(action, 1), time_action(action, 2)
    agreement = "the same result" if first == second else "ANOTHER RESULT"
    speedup = serial_seconds / parallel_seconds
    print(f"{name}: {serial_seconds:.2f} s on one core, {speedup:.2f} times faster on two, {agreement}")


def main() -> None:
    table = generate_synthetic_table(ROWS, INPUTS)
    X, y = table.iloc[:, 1:-1], table.iloc[:, -1]
    problem = LeastSquaresProblem(X.to_numpy().T, y.to_numpy(), relative=True)
    total = Compound("sum", (Term(1.0), Term(0.1, ((1, 0.5), (0, -0.5)))))
    program = CompiledTerm(Term(1.0, (*((index, 0.0) for index in range(INPUTS)), (total, ONE))), problem)
    code, constants, free = program.to_arrays()

    def fit(steps: int) -> bytes:
        return kernels.run_levenberg_marquardt(
            code, constants.copy(), free, problem.blocks, steps, 0.0, np.inf
        ).tobytes()

    def count_allocations(steps: int) -> int:
        before = rtsys.get_allocation_stats().alloc
        fit(steps)
        return rtsys.get_allocation_stats().alloc - before

    def run_fits(cores: int) -> set[bytes]:
        with ThreadPoolExecutor(cores) as pool:
            return set().union(*pool.map(lambda _: {fit(8) for _ in range(FITS // 8)}, range(8)))

    fit(1)
    print(f"Allocations in a fit of 1 step: {count_allocations(1)}; of 50 steps: {count_allocations(50)}")
    compare_cores(f"{FITS:,} fits of {len(free)} constants in 8 steps", run_fits)
    search = EquationRegressor()
    compare_cores("A search", lambda cores: search.set_params(n_jobs=cores).fit(X, y, table.source).equation_.text)
    # Code that came from numba's cache cannot be read, so it is compiled again.
    kernels._minimize.py_func(
        code, constants.copy(), free, problem.blocks, 1, 0.0, np.inf, np.empty((len(free) + 1,) * 2)
    )
    assembly = "".join(kernels._compute_gram.inspect_asm().values())
    for register in ("zmm", "ymm", "xmm"):
        packed = re.findall(rf"v?(?:add|sub|mul|div|fn?m(?:add|sub)\d+)pd\s.*%{register}", assembly)
        print(f"x86 instructions of packed arithmetic on {register} registers: {len(packed)}")


if __name__ == "__main__":
    main()

"""Times every command, and its Python call, on a small and a large table of synthetic tests.

python benchmarks/commands.py                       all of them
python benchmarks/commands.py check predict small   these commands, at these sizes

A command's time includes starting Python. A call's excludes reading the table, and the imports of a first call.
"""

import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from process_cost import measure_command
from synthetic import generate_synthetic_table

import eqgen
from eqgen.data import Table
from eqgen.expressions import HeldOut
from eqgen.optimize.kernels import compile_kernels

ROWS = {"small": 300, "large": 10_000}
INPUTS = 5
FORMULA = "y = 10*x_1*x_2^0.625*x_3^0.25*x_4^-0.125*x_5^-0.5*(1 + 2*x_2/x_1)"
TESTS, SAVED = "synthetic.csv", "equation.json"

# Each command's arguments, and its call.
COMMANDS: dict[str, tuple[str, Callable[[Table], object]]] = {
    "inspect": (TESTS, lambda _: eqgen.read_table(TESTS)),
    "references": ("", lambda _: eqgen.references()),
    "check": (f"{TESTS} --target y --equation {SAVED}", lambda table: eqgen.check(table, "y", [SAVED])),
    "calibrate": (f"{TESTS} --target y --equation {SAVED}", lambda table: eqgen.calibrate(table, "y", SAVED)),
    "predict": (f"{SAVED} {TESTS}", lambda table: eqgen.predict(SAVED, table)),
    "export": (f"{SAVED} --to python", lambda _: eqgen.export_equation(eqgen.Equation.load(SAVED), "python")),
    "convert": (f"{SAVED} --unit mm=in", lambda _: eqgen.Equation.load(SAVED).in_units({"x_1": "in"})),
    "sweep": (f"{SAVED} {TESTS}", lambda table: eqgen.sweep(SAVED, table)),
    "trends": (f"{TESTS} --target y --repeating x_1", lambda table: eqgen.trends(table, "y", repeating=["x_1"])),
    "train": (f"{TESTS} --target y", lambda table: eqgen.train(table, "y", n_jobs=-1)),
    "fit": (f"{TESTS} --target y --out study", lambda table: eqgen.fit(table, "y")),
}


def write_inputs(rows: int) -> Table:
    """Write the table and an equation with held-out predictions to the working directory."""
    # Trend lines need a result whose unit the inputs can make.
    generate_synthetic_table(rows, INPUTS).rename(columns={"y [kN]": "y [mm]"}).to_csv(TESTS, index=False)
    table = eqgen.read_table(TESTS)
    dataset = table.tests("y")
    equation = eqgen.Equation.parse(FORMULA, [*dataset.inputs, dataset.target]).with_validity(dataset.input_columns)
    record = HeldOut.from_predictions(
        equation, dataset.input_columns, dataset.measured, equation.evaluate(dataset.input_columns)
    )
    replace(equation, held_out=record).save(SAVED)
    return table


def time_call(call: Callable[[Table], object], table: Table) -> float:
    """Return the seconds of `call`. A short call is repeated, since the first one includes imports."""
    for _ in range(2):
        started = time.perf_counter()
        call(table)
        if (seconds := time.perf_counter() - started) > 5:
            break
    return seconds


def main() -> None:
    selected = set(sys.argv[1:])
    if unknown := selected - {*COMMANDS, *ROWS}:
        sys.exit(f"There is no {', '.join(unknown)}. Choose among: {', '.join([*COMMANDS, *ROWS])}.")
    compile_kernels()
    print(f"{'':12}{'rows':>8}{'command s':>11}{'its CPU s':>11}{'its GB':>8}{'call s':>9}")
    for size in [size for size in ROWS if size in selected] or ROWS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            table = write_inputs(ROWS[size])
            for name in [name for name in COMMANDS if name in selected] or COMMANDS:
                arguments, call = COMMANDS[name]
                cost = measure_command([name, *shlex.split(arguments)], Path(directory))
                cells = f"{cost.seconds:11.2f}{cost.cpu_seconds:11.2f}{cost.gigabytes:8.2f}"
                print(f"{name:12}{ROWS[size]:8,}{cells}{time_call(call, table):9.3f}", flush=True)


if __name__ == "__main__":
    main()

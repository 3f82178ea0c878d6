"""Time and memory of whole studies, report included, on synthetic tests.

python benchmarks/scale.py                        every shape that has a target
python benchmarks/scale.py 100x5 100000x8         these, as rows x inputs
python benchmarks/scale.py 1000x8 --jobs 1        further options go to eqgen fit
"""

import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from process_cost import measure_command
from synthetic import generate_synthetic_table

from eqgen import Equation
from eqgen.optimize.kernels import compile_kernels

TARGETS = {"100x5": "10 s", "1000x8": "20 s", "10000x15": "60 s", "1000x50": "60 s", "1000000x8": "180 s, 2 GB"}
NOISE_INPUTS = {"1000x50": 40}


def measure(shape: str, options: list[str], directory: Path) -> None:
    rows, inputs = map(int, shape.split("x"))
    generate_synthetic_table(rows, inputs, NOISE_INPUTS.get(shape, 0)).to_csv(directory / "synthetic.csv", index=False)
    cost = measure_command(["fit", "synthetic.csv", "--target", "y", "--out", shape, *options], directory)
    record = Equation.load(directory / shape / "equation.json").held_out
    if record is None or len(record.predictions) != rows:
        sys.exit(f"The equation saved for {shape} lacks its held-out predictions.")
    page = (directory / shape / "report.html").stat().st_size / 1e6
    cells = f"{cost.seconds:8.1f}{cost.cpu_seconds:8.1f}{cost.gigabytes:8.2f}{page:10.2f}"
    print(f"{shape:14}{cells}  {TARGETS.get(shape, '')}", flush=True)


def main() -> None:
    if {"-h", "--help"} & {*sys.argv}:
        print(__doc__)
        return
    shapes = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
    compile_kernels()
    print(f"{'rows x inputs':14}{'s':>8}{'CPU s':>8}{'GB':>8}{'page MB':>10}  target on two cores", flush=True)
    for shape in shapes or TARGETS:
        with tempfile.TemporaryDirectory() as directory:
            measure(shape, sys.argv[1 + len(shapes) :], Path(directory))


if __name__ == "__main__":
    main()

"""Time of `eqgen explain` beside that of a whole `eqgen fit`, reports included, on 1,000 synthetic tests of 13 inputs.

python benchmarks/explain_speed.py                   the fit's equation, and every default surrogate
python benchmarks/explain_speed.py ensemble forest   the fit's equation, and these

A surrogate's time includes training it four times: on all tests, and without each of three folds.
"""

import sys
import tempfile
from pathlib import Path

from process_cost import measure_command
from synthetic import generate_synthetic_table

from eqgen.optimize.kernels import compile_kernels
from eqgen.workflows.train import DEFAULT_SURROGATES


def main() -> None:
    if {"-h", "--help"} & {*sys.argv}:
        print(__doc__)
        return
    compile_kernels()
    print(f"{'':28}{'s':>8}{'CPU s':>8}")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        generate_synthetic_table(1000, 13).to_csv(directory / "synthetic.csv", index=False)
        models = ["fit/equation.json", *(sys.argv[1:] or DEFAULT_SURROGATES)]
        for command in (["fit"], *(["explain", model] for model in models)):
            cost = measure_command([*command, "synthetic.csv", "--target", "y", "--out", command[0]], directory)
            print(f"{' '.join(command):28}{cost.seconds:8.1f}{cost.cpu_seconds:8.1f}", flush=True)


if __name__ == "__main__":
    main()

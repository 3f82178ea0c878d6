"""Runs under PySR's Python, which need not have eqgen: `python pysr_worker.py JOB.json FRONT.json`."""

import inspect
import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

_MIN_MAXSIZE = 7
_LOSS_OPTIONS = {"loss", "elementwise_loss", "full_objective", "loss_function", "loss_function_expression"}
_PARALLELISM_OPTIONS = {"procs", "multithreading", "parallelism"}


def build_arguments(job: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """Return the arguments of a PySRRegressor that has `parameters`. Some were renamed after PySR 0.16."""
    options = job["options"]
    arguments = {
        "maxsize": max(job["max_size"], _MIN_MAXSIZE),
        "niterations": 10**6 if job["timeout"] else job["iterations"],
        "timeout_in_seconds": job["timeout"],
        "batching": len(job["target"]) > 2000,
        "precision": 64,
        "update": False,
        "progress": False,
        "verbosity": 0,
        "temp_equation_file": "output_directory" not in options,  # PySR rejects the two together.
        "tempdir": job["temporary_directory"],  # PySR does not delete the directory that it creates there.
    }
    if "operators" not in options:
        arguments["binary_operators"] = ["+", "-", "*", "/", "^", "min", "max"]
        arguments["unary_operators"] = ["sqrt", "log", "exp"]
    if job["relative"] and _LOSS_OPTIONS.isdisjoint(options):
        head = "log_ratio(p, t) =" if job["weights"] is None else "log_ratio(p, t, w) = w *"
        key = "elementwise_loss" if "elementwise_loss" in parameters else "loss"
        arguments[key] = f"{head} (p > 0 ? log(p / t)^2 : 100 - p)"
    if _PARALLELISM_OPTIONS.isdisjoint(options):
        arguments |= {"parallelism": "serial"} if "parallelism" in parameters else {"procs": 0, "multithreading": False}
        arguments |= {"deterministic": True, "random_state": job["seed"]}
    arguments |= options
    if operators := arguments.get("operators"):  # TOML and JSON have only string keys.
        arguments["operators"] = {int(arity): names for arity, names in operators.items()}
    if "^" in (arguments["operators"].get(2, ()) if operators else arguments.get("binary_operators", ())):
        arguments.setdefault("constraints", {"^": (-1, 1)})
    if limits := arguments.get("constraints"):  # JSON has no tuples.
        arguments["constraints"] = {name: tuple(v) if isinstance(v, list) else v for name, v in limits.items()}
    return arguments


def fit_pareto_front(job: dict[str, Any]) -> list[str]:
    import sympy
    from pysr import PySRRegressor, export_sympy

    # fit() ends by converting each equation to sympy, where min, max, relu and every other comparison raise on a
    # non-real constant. Only the text is used, so the conversion is disabled.
    export_sympy.sympify = lambda *_, **__: sympy.S.Zero
    arguments = build_arguments(job, inspect.signature(PySRRegressor).parameters)
    data = np.array(job["inputs"]), np.array(job["target"])
    weights = job["weights"] and np.array(job["weights"])
    if job["timeout"]:  # Julia compiles here, outside the time limit.
        PySRRegressor(**arguments | {"niterations": 1}).fit(*data, weights=weights)
    return [str(text) for text in PySRRegressor(**arguments).fit(*data, weights=weights).equations_["equation"]]


if __name__ == "__main__":
    request, response = map(Path, sys.argv[1:])
    response.write_text(json.dumps(fit_pareto_front(json.loads(request.read_text(encoding="utf-8")))), encoding="utf-8")

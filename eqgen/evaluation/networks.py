"""Reads a table of weights, or a saved or fitted network or ANFIS, as an equation."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eqgen.core.errors import InputError
from eqgen.core.resources import get_bundled_directory
from eqgen.expressions import Equation


def unfold_network_object(source: Any) -> Equation | None:
    """Return the equation of a fitted model or a mapping of weights, and None for any other `source`."""
    if not (isinstance(source, Mapping) or hasattr(source, "fit")):
        return None
    from eqgen.surrogates import TanhNetwork, unfold

    return unfold(TanhNetwork.from_weights(source) if isinstance(source, Mapping) else source)


def unfold_network_file(text: str) -> tuple[Equation, Path] | None:
    """Return the equation and the path of a definition with [weights] or a model's JSON, and None for other `text`.

    scikit-learn takes a second to import, so the kind of file is determined without it.
    """
    bundled = {path.stem: path for path in get_bundled_directory("surrogates").glob("*-*.toml")}
    path = bundled.get(text) or Path(text)
    if (parse := {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix.lower())) is None:
        return None
    try:
        content = parse(path.read_text(encoding="utf-8-sig"))
        kind = "definition" if "model" in content else content["eqgen"]
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        return None  # The caller's own reader reports it.
    if kind not in ("definition", "network", "ANFIS"):
        return None
    from eqgen.surrogates import ANFIS, Definition, TanhNetwork
    from eqgen.surrogates.definitions import prefix_surrogate_errors

    if kind != "definition":
        return (ANFIS if kind == "ANFIS" else TanhNetwork).load(path).to_equation(), path
    definition = Definition.load(path)
    with prefix_surrogate_errors(definition.name):
        if definition.weights is None:
            raise InputError(
                "it has no [weights], and must be trained first. Use the equation that eqgen train writes."
            )
        return TanhNetwork.from_weights(definition.weights).to_equation(), path

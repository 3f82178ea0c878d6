"""Each group's influence on the constants, and the inputs whose gain comes from one or two groups.

`optimum` holds the constants refitted to all rows, and `group_names` is indexed by group code.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.messages import Message
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame
from eqgen.diagnostics.refit import RefitModel
from eqgen.expressions import Symbol, walk

_MIN_GROUP_COUNT, _MAX_REFIT_COUNT = 5, 200
_SHIFT_THRESHOLD = 0.1
_CONCENTRATION_THRESHOLD = 0.9


def measure_group_influence(
    model: RefitModel, optimum: FloatArray, group_codes: IntArray, group_names: list[str]
) -> Diagnostic:
    """Refit without each of the largest groups, and measure the RMS shift of the predictions for the other rows."""
    sizes, template = np.bincount(group_codes), model.build_template()
    groups = np.argsort(-sizes, kind="stable")[: min(_MAX_REFIT_COUNT, np.count_nonzero(sizes))]
    residuals = template.linearize(optimum)[1]
    constants, shifts = np.full((len(groups), len(optimum)), np.nan), np.full(len(groups), np.nan)
    for index, group in enumerate(groups):
        if len(others := np.flatnonzero(group_codes != group)) > len(optimum):
            constants[index] = model.refit(optimum, others)
        if np.isfinite(constants[index]).all():
            shifts[index] = np.sqrt(np.mean(np.square((template.linearize(constants[index])[1] - residuals)[others])))
    shifts /= 1 if model.is_relative else model.measured.std()
    order = np.argsort(-shifts, kind="stable")
    names, shifts = [group_names[group] for group in groups[order]], shifts[order]
    table = build_frame(
        ("without", [Message("diagnostics.no_group"), *names]),
        ("tests", np.append(0, sizes[groups[order]])),
        ("shift_percent", np.append(0, 100 * shifts).round(1)),
        *zip(model.constants, np.vstack([optimum, constants[order]]).T, strict=True),
    )
    is_absolute = not model.is_relative
    message = Message("diagnostics.influential_group", group=names[0], shift=shifts[0], is_absolute=is_absolute)
    return Diagnostic("influence", (message,) if shifts[0] > _SHIFT_THRESHOLD else (), table)


def measure_input_gains(
    model: RefitModel, optimum: FloatArray, group_codes: IntArray, group_names: list[str]
) -> Diagnostic | None:
    """Tabulate each input's gain: the rise in squared error when it is fixed at its median and the rest is refitted."""
    if np.count_nonzero(sizes := np.bincount(group_codes)) < _MIN_GROUP_COUNT:
        return None
    symbols = (node.name for node in walk(model.expression) if isinstance(node, Symbol))
    squared_errors = model.build_template().linearize(optimum)[1] ** 2
    rows, messages = [], []
    for name in dict.fromkeys(name for name in symbols if name in model.columns):
        median = np.full(len(group_codes), np.median(model.columns[name]))
        ablated = replace(model, columns={**model.columns, name: median})
        if not np.isfinite(constants := ablated.refit(optimum)).all():
            continue
        gains = np.bincount(group_codes, ablated.build_template().linearize(constants)[1] ** 2 - squared_errors)
        if not (total := gains.sum()) > 0:
            continue
        top = np.argsort(-gains, kind="stable")[: 1 if gains.max() > _CONCENTRATION_THRESHOLD * total else 2]
        fraction, names = gains[top].sum() / total, [group_names[group] for group in top]
        gain = total / (total + squared_errors.sum())
        rows.append((name, round(100 * gain, 1), "; ".join(names), round(100 * fraction)))
        if fraction > _CONCENTRATION_THRESHOLD and 2 * sizes[top].sum() < len(group_codes):
            messages.append(Message("diagnostics.concentrated_gain", name=name, groups=names))
    table = pd.DataFrame(rows, columns=["input", "gain_percent", "studies", "studies_percent"])
    return Diagnostic("input_gains", tuple(messages), table) if rows else None

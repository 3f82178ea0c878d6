"""Held-out predictions, their error, and the digests that identify the tests that they belong to."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.messages import Message
from eqgen.expressions.ast.evaluation import Columns
from eqgen.expressions.ast.nodes import Variable


class Signature(Protocol):
    """The members of an equation that determine the digest of a row."""

    @property
    def target(self) -> Variable: ...
    @property
    def required_inputs(self) -> Sequence[Variable]: ...
    @property
    def categories(self) -> Collection[str]: ...


@dataclass(frozen=True)
class LedgerChanges:
    """`set_aside` has the original digest of each row that `ledger` (JSON text) excluded or corrected."""

    set_aside: str
    ledger: str


@dataclass(frozen=True)
class HeldOut:
    """The prediction for each test when its group was held out; NaN is a failure. `fingerprint` has the row digests."""

    fingerprint: str
    predictions: tuple[float, ...]
    measured: tuple[float, ...]
    conversions: tuple[tuple[str, float, float], ...] = ()
    """(name, scale, offset): the steps, in order, back to the units in which the digests were computed."""
    amendments: LedgerChanges | None = None
    studies: tuple[int, ...] = ()
    """The code of each test's group: its study or set of replicates. Empty if no two tests share a group."""
    has_named_studies: bool = False

    @classmethod
    def from_predictions(
        cls,
        equation: Signature,
        columns: Columns,
        measured: FloatArray,
        predictions: FloatArray,
        groups: ArrayLike = (),
        has_named_studies: bool = False,
    ) -> Self:
        fingerprint = " ".join(compute_row_digests(equation, columns, measured))
        group_codes = tuple(np.asarray(groups).tolist()) if len(np.unique(groups)) < len(measured) else ()
        values = tuple(predictions.tolist()), tuple(measured.tolist())
        return cls(fingerprint, *values, studies=group_codes, has_named_studies=has_named_studies)

    def find_indices(self, equation: Signature, columns: Columns, measured: FloatArray) -> IntArray:
        """Return the index in `predictions` of each row, or -1. Rows with equal digests cycle through their matches."""
        matches = defaultdict(list)
        for index, digest in enumerate(self.fingerprint.split()):
            matches[digest].append(index)
        cycles = {digest: cycle(indices) for digest, indices in matches.items()}
        digests = self._compute_digests(equation, columns, measured)
        return np.array([next(cycles[digest]) if digest in cycles else -1 for digest in digests], dtype=np.int64)

    def find_amended_rows(self, equation: Signature, columns: Columns, measured: FloatArray) -> BoolArray:
        """Return a mask of the rows that the ledger changed. Of duplicates, as many stay unmarked as were fitted."""
        is_amended = np.zeros(len(measured), dtype=bool)
        if self.amendments:
            amended_digests, remaining = set(self.amendments.set_aside.split()), Counter(self.fingerprint.split())
            for row, digest in enumerate(self._compute_digests(equation, columns, measured)):
                remaining[digest] -= 1
                is_amended[row] = digest in amended_digests and remaining[digest] < 0
        return is_amended

    def _compute_digests(self, equation: Signature, columns: Columns, measured: FloatArray) -> list[str]:
        """Return the digest of each row after undoing `conversions`."""
        columns = {**columns, equation.target.name: measured}
        for name, scale, offset in self.conversions:
            if name in columns:
                values = scale * np.asarray(columns[name], dtype=float) + offset
                columns[name] = values.round(9) if offset else np.array([float(f"{v:.11g}") for v in values.tolist()])
        return compute_row_digests(equation, columns, columns[equation.target.name])


def compute_row_digests(equation: Signature, columns: Columns, measured: FloatArray) -> list[str]:
    """Return a digest of each row's inputs and result, to the nine digits that survive Excel and unit conversion."""
    texts = [  # Iterators, because a million rows would make half a gigabyte of strings.
        map(str, np.asarray(values).tolist())
        if name in equation.categories
        else map("{:.9g}".format, (np.asarray(values, dtype=float) + 0.0).data)
        for name, values in [*((v.name, columns[v.name]) for v in equation.required_inputs), ("", measured)]
    ]
    return [hashlib.sha256("|".join(row).encode(errors="replace")).hexdigest()[:12] for row in zip(*texts, strict=True)]


def compute_fingerprint(columns: Columns, measured: ArrayLike) -> str:
    """Return a digest of a dataset. It depends on the order of the rows, but not of `columns`, nor on the platform."""
    digest = hashlib.sha256()
    for name, column in [*((name, columns[name]) for name in sorted(columns)), ("", measured)]:
        values = np.asarray(column)
        if values.dtype.kind in "biuf":
            # Adding zero turns -0.0 into 0.0, and NaN has more than one bit pattern.
            content = np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()
        else:
            content = ascii(values.astype(str).tolist()).encode()
        digest.update(f"{name!a}:{len(content)}:".encode() + content)
    return digest.hexdigest()


def compute_prediction_error(measured: FloatArray, predicted: FloatArray, is_relative: bool) -> float:
    """Return the RMSE, or if `is_relative` an error on the scale of ln(measured/predicted). Infinite for a failure.

    The relative error is the largest of the root mean square of that logarithm and the lognormal deviations that
    the COVs of the ratio and its reciprocal imply. So one outlier raises it, in either direction.
    """
    with np.errstate(all="ignore"):
        if is_relative:
            ratios = measured / predicted
            variances = [np.log1p(values.var() / values.mean() ** 2) for values in (ratios, 1 / ratios)]
            variance = np.max([np.mean(np.log(ratios) ** 2), *variances])
        else:
            variance = np.mean((measured - predicted) ** 2)
    return math.sqrt(variance) if np.isfinite(variance) else math.inf


def list_held_out_cautions(
    measured: FloatArray, predicted: FloatArray, is_relative: bool | None = None
) -> tuple[str, ...]:
    """Return a caution unless `predicted` has a lower error than a constant, which also replaces failed predictions.

    `is_relative` defaults to whether `measured` has a single sign.
    """
    if is_relative is None:
        is_relative = bool(measured.min() > 0 or measured.max() < 0)
    sign = np.sign(measured[0])
    constant = sign * np.exp(np.log(sign * measured).mean()) if is_relative else measured.mean()
    is_usable = np.isfinite(predicted) & ((sign * predicted > 0) | (not is_relative))
    error = compute_prediction_error(measured, np.where(is_usable, predicted, constant), is_relative)
    baseline_error = compute_prediction_error(measured, np.array(constant), is_relative)
    return () if error < baseline_error else (Message("expressions.no_better_than_mean"),)

"""Builds the configs of `train` and `trends` from their options as text, typed or saved in study.toml."""

import tomllib
from collections.abc import Sequence
from typing import Any, Literal

from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions
from eqgen.model_selection import SplitPlan
from eqgen.surrogates import Variations
from eqgen.workflows.study_file import TrainOptions, TrendsOptions
from eqgen.workflows.train import DEFAULT_SURROGATES, TrainConfig
from eqgen.workflows.trends import DEFAULT_SURROGATE, TrendsConfig


def build_train_config(dataset_options: DatasetOptions, options: TrainOptions) -> TrainConfig:
    return TrainConfig(
        dataset_options,
        options.surrogates or DEFAULT_SURROGATES,
        split=_parse_split(options.split, options.shares),
        variations=_parse_variations(options.compare_hidden, options.compare_shares),
        input_sets=options.compare_inputs,
        subsets=options.subsets,
        seed=options.seed,
        folds=options.folds,
        repeats=options.repeats,
        grid=_parse_grid(options.grid),
    )


def build_trends_config(dataset_options: DatasetOptions, options: TrendsOptions) -> TrendsConfig:
    return TrendsConfig(
        dataset_options,
        options.surrogate or DEFAULT_SURROGATE,
        repeating=options.repeating,
        pi_groups=options.pi_groups,
        ranges=parse_assignments(options.ranges, format_option("ranges", "d=100:500")),
        keep_far=options.keep_far,
        seed=options.seed,
    )


def _parse_split(method: str, shares: str) -> SplitPlan | Literal["folds"] | None:
    if method == "folds":
        if shares:
            remedy = f"Leave out {format_option('shares')}, or choose another {format_option('split')}."
            raise InputError(f"Folds have no shares. {remedy}")
        return "folds"
    if shares:
        return SplitPlan(method or "random", _parse_shares(shares))
    return SplitPlan(method) if method else None


def _parse_variations(hidden: str, shares: str) -> Variations | None:
    if not hidden and not shares:
        return None
    splits = [_parse_shares(text) for text in shares.split(",")] if shares else []
    if hidden in ("", "all"):
        return Variations(hidden or (), splits)
    try:
        sizes = [[int(size) for size in layers.split("x")] for layers in hidden.split(",")]
    except ValueError:
        option = format_option("compare_hidden", hidden)
        raise InputError(f'{option} is not a list of sizes. Give "2,4,8,5x5", or "all".') from None
    return Variations(sizes, splits)


def _parse_grid(assignments: Sequence[str]) -> dict[str, list[Any]]:
    """Parse settings with their values as in TOML, or as bare words: "hidden=4,[5,5]", "start=random,pso"."""
    grid = {}
    for name, text in parse_assignments(assignments, format_option("grid", "hidden=2,4,8")).items():
        try:
            grid[name] = tomllib.loads(f"values = [{text}]")["values"]
        except tomllib.TOMLDecodeError:
            grid[name] = [word.strip() for word in text.split(",")]
    return grid


def _parse_shares(text: str) -> list[float]:
    try:
        return [float(share) for share in text.split("/")]
    except ValueError:
        raise InputError(f'"{text}" is not a split. Give 80/20, or 70/15/15 with a checking set.') from None

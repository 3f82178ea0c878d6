"""Surrogates defined in TOML: the bundled files in `surrogates/`, and users' files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eqgen.core.config import check_format_version, check_keys, load_toml
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_suggestions
from eqgen.core.options import format_option
from eqgen.core.resources import get_bundled_directory
from eqgen.model_selection import SplitPlan
from eqgen.surrogates.custom import check_regressor, clone_with_seed, get_regressor_name
from eqgen.surrogates.kinds import KIND_NAMES, Kind
from eqgen.surrogates.log_transform import OnLogarithms
from eqgen.surrogates.training import require_choice, require_count
from eqgen.surrogates.tuning import Tuning, validate_grid

_FORMAT_VERSION = 1
_NAME = re.compile(r"\w[\w .+()-]{0,59}")
_KEY_TYPES = {
    **dict.fromkeys(("model", "description", "source"), str),
    "logarithms": bool,
    **dict.fromkeys(("settings", "split", "compare", "weights", "grid"), dict),
}
_TYPE_DESCRIPTIONS = {str: "text in quotes", bool: "true or false", dict: "a table, under its name in brackets"}


@dataclass(frozen=True)
class Variations:
    """Variants to compare: `hidden` layer sizes ("all" is 1 to 2 × inputs + 1), and split ratios in `shares`."""

    hidden: Sequence[int | Sequence[int]] | str = ()
    shares: Sequence[Sequence[float]] = ()

    def __post_init__(self) -> None:
        if self.hidden != "all":
            if not isinstance(self.hidden, list | tuple):
                raise InputError(f'hidden is {self.hidden!r}. Give a list of sizes, such as [2, 4, [5, 5]], or "all".')
            for sizes in self.hidden:
                for size in sizes if isinstance(sizes, list | tuple) and sizes else [sizes]:
                    require_count("A hidden size", size)
        if not isinstance(self.shares, list | tuple) or not all(isinstance(row, list | tuple) for row in self.shares):
            raise InputError(f"shares is {self.shares!r}. Give a list of splits, such as [[80, 20], [70, 15, 15]].")
        for shares in self.shares:
            SplitPlan(shares=shares)


@dataclass(frozen=True)
class Definition:
    """A kind of `model` and its `settings`. `split` is the one that `source` used, and `weights` are published.

    With `logarithms`, `eqgen train` fits the model to the logarithm of each column that is positive in every row.
    `grid` has the values to try for each setting that is tuned. A user's `estimator` replaces the kind of model, and
    its parameters are then the settings.
    """

    name: str
    model: str
    description: str = ""
    source: str = ""
    logarithms: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    split: SplitPlan | None = None
    compare: Variations = field(default_factory=Variations)
    weights: Mapping[str, Any] | None = None
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    estimator: Any = None

    @classmethod
    def resolve(cls, source: SurrogateLike, parameter: str = "surrogate") -> Definition:
        """Return the definition of a name, a file or a regressor. A type error names the keyword `parameter`."""
        if isinstance(source, Definition):
            return source
        if isinstance(source, str | PathLike):
            return cls.load(source)
        check_regressor(source, parameter)
        name = get_regressor_name(source)
        # A bundled name always means the bundled model.
        return cls(f"custom-{name}" if name.lower() in list_bundled_names() else name, name, estimator=source)

    @classmethod
    def load(cls, name_or_path: str | PathLike[str]) -> Self:
        """Read a bundled definition by name, or a .toml file. The name of a kind gives its default settings."""
        path = _locate_definition(name_or_path)
        if name_or_path in KIND_NAMES and not path.exists():
            return cls(path.stem, path.stem)
        return load_toml(path, lambda content: cls._from_dict(path.stem, content))

    @classmethod
    def _from_dict(cls, name: str, content: dict[str, Any]) -> Self:
        check_format_version(content.pop("format", 1), _FORMAT_VERSION)
        check_keys(content, _KEY_TYPES, "a key")
        for key, value in content.items():
            if not isinstance(value, _KEY_TYPES[key]):
                raise InputError(f"{key} must be {_TYPE_DESCRIPTIONS[_KEY_TYPES[key]]}.")
        if "model" not in content:
            raise InputError(f'it names no model. Start it with model = "...", one of: {", ".join(KIND_NAMES)}.')
        if "split" in content:
            check_keys(content["split"], ("method", "shares"), "a key of [split]")
            content["split"] = SplitPlan(**content["split"])
        if "compare" in content:
            check_keys(content["compare"], ("hidden", "shares"), "a key of [compare]")
            content["compare"] = Variations(**content["compare"])
        return cls(name, **content)

    def __post_init__(self) -> None:
        if self.estimator is None:
            require_choice("model", self.model, KIND_NAMES)
        validate_grid(self.grid)
        check_keys([*self.settings, *self.grid], self.setting_names, f'a setting of the model "{self.model}"')
        if self.grid and self.weights is not None:
            raise InputError("published [weights] are not trained, so there is nothing to tune. Remove the grid.")
        if self.model != "network" and (self.weights is not None or self.compare.hidden):
            raise InputError(f'only a network has [weights] or hidden sizes. Remove them from this "{self.model}".')
        if self.logarithms and self.weights is not None:
            raise InputError("[weights] apply to the columns as they are. Remove logarithms, or the weights.")

    @property
    def kind(self) -> Kind:
        if self.estimator is not None:
            return Kind(self._clone_estimator, has_formula=hasattr(self.estimator, "to_equation"))
        return import_module(f"eqgen.surrogates.kinds.{self.model.replace('-', '_')}").KIND

    @property
    def setting_names(self) -> list[str]:
        return self.kind.settings if self.estimator is None else list(self.estimator.get_params())

    @property
    def is_native(self) -> bool:
        """Whether the estimator is eqgen's, and so accepts headers with units as column names."""
        return self.estimator is None or type(self.estimator).__module__.startswith("eqgen.")

    def build_estimator(self, seed: int = 0) -> Any:
        """Return the unfitted estimator. The caller applies `logarithms`."""
        model = self.kind.make(**{"random_state": seed, **self.settings})
        if not self.kind.needs_scaling:
            return model
        return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())

    def build_wrapped_estimator(self, seed: int = 0) -> Any:
        """Return the unfitted estimator for untransformed columns: inside `OnLogarithms` if `logarithms` is set."""
        return OnLogarithms(self.build_estimator(seed)) if self.logarithms else self.build_estimator(seed)

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with `settings` fixed, and so removed from the grid."""
        grid = {name: values for name, values in self.grid.items() if name not in settings}
        return replace(self, settings={**self.settings, **settings}, grid=grid)

    def with_tuning(self, tuning: Tuning | None) -> Self:
        return self.with_settings(**tuning.best_settings) if tuning else self

    def _clone_estimator(self, random_state: int, **_: Any) -> Any:
        """`random_state` is the run's seed, which does not override the estimator's own."""
        return clone(clone_with_seed(self.estimator, random_state).set_params(**self.settings))


type SurrogateLike = str | PathLike[str] | Definition | BaseEstimator
type Surrogates = SurrogateLike | Iterable[SurrogateLike] | Mapping[str, SurrogateLike]


def resolve_definitions(surrogates: Surrogates) -> list[Definition]:
    """Return the definitions of one surrogate, of several, or of a mapping from names to surrogates."""
    if isinstance(surrogates, Mapping):
        if invalid := [name for name in surrogates if not (isinstance(name, str) and _NAME.fullmatch(name))]:
            raise InputError(
                f"{format_option('surrogates')} has the name {invalid[0]!r}. Files are named after it, so give 1 to 60 "
                "letters, digits, spaces and ._+-(), starting with a letter or a digit."
            )
        definitions = [replace(Definition.resolve(item, "surrogates"), name=name) for name, item in surrogates.items()]
    else:
        # A pipeline and a fitted forest are iterable too.
        is_single = isinstance(surrogates, str) or hasattr(surrogates, "fit") or not isinstance(surrogates, Iterable)
        entries: Any = [surrogates] if is_single else surrogates
        definitions = [Definition.resolve(entry, "surrogates") for entry in entries]
    names = [definition.name.casefold() for definition in definitions]  # Windows file names are case-insensitive.
    if duplicates := [entry.name for entry in definitions if names.count(entry.name.casefold()) > 1]:
        raise InputError(
            f'Two surrogates are named "{duplicates[0]}". Pass each once, rename one of the files, or in Python pass '
            "a dict of surrogates by name."
        )
    return definitions


def add_grid(definitions: Sequence[Definition], grid: Mapping[str, Sequence[Any]]) -> list[Definition]:
    """Return `definitions`, each tuned over those settings in `grid` that it has. Some model must have each."""
    validate_grid(grid)
    names = [entry.setting_names if entry.weights is None else [] for entry in definitions]
    check_keys(grid, list(dict.fromkeys(chain(*names))), f"a setting for {format_option('grid')} of these surrogates")
    return [
        replace(definition, grid={**definition.grid, **{name: grid[name] for name in grid if name in own_names}})
        for definition, own_names in zip(definitions, names, strict=True)
    ]


def list_bundled_names() -> list[str]:
    return sorted({*KIND_NAMES, *(path.stem for path in get_bundled_directory("surrogates").glob("*.toml"))})


@contextmanager
def prefix_surrogate_errors(name: str) -> Iterator[None]:
    """Add the surrogate's `name` to any ValueError, and raise it as an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Surrogate {name}: {error}") from None
    except ValueError as error:  # A library's estimator rejects a setting or the data.
        raise InputError(f"Surrogate {name}: {error}") from error


def _locate_definition(name_or_path: str | PathLike[str]) -> Path:
    if Path(name_or_path).suffix.lower() == ".toml":
        return Path(name_or_path)
    name, names = str(name_or_path).lower(), list_bundled_names()
    if name not in names:
        problem = f'There is no surrogate "{name_or_path}". {format_suggestions(name, names)}'.rstrip()
        raise InputError(f"{problem} Give the path of a .toml file, or one of: {', '.join(names)}.")
    return get_bundled_directory("surrogates") / f"{name}.toml"

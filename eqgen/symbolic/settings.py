"""The user's options for a search, before they are resolved against a dataset."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike, fspath
from typing import Any

from eqgen.core.config import NameList, StringList, ValidatedConfig
from eqgen.core.errors import InputError
from eqgen.core.options import format_option

MAX_SIZE_LIMIT = 100


@dataclass(frozen=True)
class SearchSettings(ValidatedConfig):
    """`effort` multiplies the default budget. A `time_limit` in seconds replaces it, and is not reproducible."""

    max_size: int = 36
    time_limit: float | None = None
    effort: float = 1.0
    operators: str = "design"
    loss: str = "auto"
    seed: int = 0
    structure: str = "design"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, is_valid, expected in (
            ("max_size", 1 <= self.max_size <= MAX_SIZE_LIMIT, f"1 to {MAX_SIZE_LIMIT}"),
            ("seed", 0 <= self.seed < 2**32, "a whole number from 0"),
            ("effort", self.effort > 0, "a positive number"),
            ("time_limit", self.time_limit is None or self.time_limit > 0, "positive"),
            ("operators", self.operators in ("design", "all"), "design or all"),
            ("structure", self.structure in ("design", "free"), "design or free"),
            ("loss", self.loss in ("auto", "relative", "absolute"), "auto or relative or absolute"),
        ):
            if not is_valid:
                raise InputError(f"{format_option(name)} must be {expected}, not {getattr(self, name)!r}.")

    def to_toml(self) -> dict[str, Any]:
        """Include the defaults, so that a saved study is reproducible if they change."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Steering(ValidatedConfig):
    """See docs/steering.md. Names are identifiers or headers, and a string is accepted for a list of one."""

    form: str = ""
    constants: StringList = ()
    start: str = ""
    least_change: bool = False
    require: NameList = ()
    increasing: NameList = ()
    decreasing: NameList = ()
    at_least: Any = None
    at_most: Any = None
    anchors: StringList = ()
    piecewise: str = ""
    dimensionless: bool = False
    repeating: NameList = ()
    pi_groups: StringList = ()
    teacher: Any = ""
    engine: str = "native"
    engine_options: dict[str, Any] = field(default_factory=dict)
    proportional: NameList = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.teacher, PathLike):
            object.__setattr__(self, "teacher", fspath(self.teacher))
        elif not isinstance(self.teacher, str):
            from eqgen.surrogates import Definition

            object.__setattr__(self, "teacher", Definition.resolve(self.teacher, "teacher"))
        for name in ("at_least", "at_most"):
            object.__setattr__(self, name, _coerce_bound(name, getattr(self, name)))
        if self.form and self.start:
            form, start = map(format_option, ("form", "start"))
            raise InputError(f"Pass {form} or {start}, not both. A form can contain the equation to start from.")
        if self.engine not in ("native", "gplearn", "pysr"):
            raise InputError(f"{format_option('engine')} must be native, gplearn or pysr, not {self.engine!r}.")
        if self.engine_options and self.engine == "native":
            engines = " or ".join(format_option("engine", name) for name in ("gplearn", "pysr"))
            raise InputError(f"The native engine has no options. Pass {engines} with them.")

    @property
    def teacher_text(self) -> str:
        """The teacher's name or path. A file cannot hold an object, whose text therefore names no surrogate."""
        return self.teacher if isinstance(self.teacher, str) else f"<{self.teacher.name}, passed in Python>"

    def to_toml(self) -> dict[str, Any]:
        """TOML keys are strings, while an engine's options may have integer keys, such as PySR's operator arities."""
        options = {
            name: {str(key): item for key, item in value.items()} if isinstance(value, dict) else value
            for name, value in self.engine_options.items()
        }
        return super().to_toml() | ({"engine_options": options} if options else {})


def _coerce_bound(name: str, value: Any) -> float | str | None:
    """Return a number, also for a text that is one, or else the text of a formula."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if value is None or (isinstance(value, str) and value.strip()):
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{format_option(name)} must be a number or a formula, not {value!r}.")
    return float(value)

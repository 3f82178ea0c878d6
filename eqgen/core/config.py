"""Validates configuration from command-line options, keywords and TOML files."""

import math
import reprlib
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_suggestions
from eqgen.core.options import format_option

StringList = Annotated[Sequence[str], "A string is a list of one, and a mapping is a list of NAME=VALUE."]
NameList = Annotated[Sequence[str], "A string is split at its commas."]
_ACCEPTED_TYPES: dict[Any, tuple[type, str]] = {
    str: (str, "text"),
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    dict: (Mapping, "a table"),
}


@dataclass(frozen=True)
class ValidatedConfig:
    """A record whose fields are coerced to their annotated types. None selects a field's default."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is not MISSING:
                value = field.default
            elif field.type in (StringList, NameList):
                value = _coerce_strings(field.name, value, split_at_commas=field.type is NameList)
            elif field.type is not Any:
                value = _coerce_value(field.name, value, field.type)
            object.__setattr__(self, field.name, value)

    @classmethod
    def from_toml(cls, table: Mapping[str, Any]) -> Self:
        check_keys(table, [field.name for field in fields(cls)])
        required = [field.name for field in fields(cls) if field.default is field.default_factory is MISSING]
        if missing := [name for name in required if name not in table]:
            raise InputError(f"No {missing[0]} is given. Add one.")
        return cls(**table)

    def to_toml(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults."""
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in vars(self).items() if value not in (defaults[name], {})}


def check_keys(table: Iterable[str], known: Collection[str], kind: str = "a setting") -> None:
    """Raise InputError for the first key of `table` that is not in `known`. `kind` says what a key is."""
    for key in table:
        if key not in known:
            remedy = f"Use one of: {', '.join(known)}." if known else "It has none, so remove it."
            raise InputError(
                " ".join(filter(None, [f'"{key}" is not {kind}.', format_suggestions(key, known), remedy]))
            )


def check_type(name: str, value: Any, accepted_type: Any, description: str) -> None:
    """Raise InputError unless the parameter `name` has a `value` of `accepted_type`, which `description` names."""
    if not isinstance(value, accepted_type):
        raise InputError(f"`{name}` must be {description}, not {reprlib.repr(value)}.")


def check_seed(seed: Any) -> None:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"{format_option('seed')} must be a whole number from 0, not {seed!r}.")


def parse_assignments(texts: Iterable[str] | None, example: str, split_at_last: bool = False) -> dict[str, str]:
    """Return the two sides of each NAME=VALUE. Errors show `example`. With `split_at_last`, a name may contain "="."""
    pairs = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.rpartition("=") if split_at_last else text.partition("="))
        if not name or not value:
            raise InputError(f'"{text}" needs a name, "=" and a value, as in {example}.')
        if name in pairs:
            raise InputError(f"{name} is given twice. Give it once, as in {example}.")
        pairs[name] = value
    return pairs


def load_toml[T](path: Path, build: Callable[[dict[str, Any]], T]) -> T:
    """Return `build` applied to the content of the file. Every error message starts with `path`."""
    try:
        return build(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not TOML in UTF-8 ({error}). Correct it.") from None


def check_format_version(version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"there is no format number. Start the file with format = {newest}.")
    if version > newest:
        raise InputError(f"it has format {version}, and this eqgen reads up to format {newest}. Upgrade eqgen.")


def _coerce_strings(name: str, value: Any, split_at_commas: bool) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{key}={text}" for key, text in value.items()]
    elif isinstance(value, str):
        value = value.split(",") if split_at_commas else [value]
    texts = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} must be a list of texts, not {reprlib.repr(value)}.")
    return tuple(filter(None, map(str.strip, texts)))


def _coerce_value(name: str, value: Any, annotation: Any) -> Any:
    field_type = next(filter(_ACCEPTED_TYPES.__contains__, (annotation, get_origin(annotation), *get_args(annotation))))
    accepted_type, description = _ACCEPTED_TYPES[field_type]
    is_valid: bool = isinstance(value, accepted_type) and isinstance(value, bool) == (field_type is bool)
    if not is_valid or (field_type is float and not abs(value) < math.inf):
        raise InputError(f"{name} must be {description}, not {reprlib.repr(value)}.")
    return field_type(value)

"""Lets a command take a group of options as one parameter."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints, is_typeddict


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with one option for each key of its TypedDict parameters, which receive the provided ones."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups = {
        name: get_type_hints(parameter.annotation, include_extras=True)
        for name, parameter in parameters.items()
        if is_typeddict(parameter.annotation)
    }

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        for name, keys in groups.items():
            arguments[name] = {key: value for key in keys if (value := arguments.pop(key)) is not None}
        command(**arguments)

    options = []
    for name, parameter in parameters.items():
        members = groups.get(name, {}).items()
        options += [parameter.replace(name=key, annotation=kind, default=None) for key, kind in members] or [parameter]
    call_command.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    return call_command

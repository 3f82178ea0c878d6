"""Finds an export format by name among the modules in `languages/`."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from eqgen.core.config import check_type
from eqgen.core.errors import InputError
from eqgen.export.document import Block
from eqgen.expressions import Equation


@dataclass(frozen=True)
class Format:
    """An export language. `suffix` is an alias too. `get_stem` is for a language that dictates the file's name.

    A document format has `render_blocks`, which sets any blocks as `render` sets a clause's.
    """

    render: Callable[[Equation], str | bytes]
    suffix: str
    aliases: tuple[str, ...] = ()
    get_stem: Callable[[Equation], str] | None = None
    render_blocks: Callable[[Iterable[Block]], str | bytes] | None = None

    def get_file_name(self, equation: Equation, source: Path | None) -> str:
        """Return a name with the stem of `source`, so that characteristic and design values get different files."""
        stem = self.get_stem(equation) if self.get_stem else source.stem if source else "equation"
        return f"{stem}.{self.suffix}"


def find_format(language: str) -> Format:
    package = import_module(f"{__package__}.languages")  # By name, because its modules import this one.
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    for name in names:
        candidate: Format = import_module(f"{package.__name__}.{name}").FORMAT
        if language.lower() in (name, candidate.suffix, *candidate.aliases):
            return candidate
    raise InputError(f'eqgen cannot export to "{language}". Choose one of: {", ".join(names)}.')


def export_equation(equation: Any, language: str) -> str | bytes:
    """Return the content of the file in `language`: bytes for Excel and Word, and text for the others.

    `equation` may also be a formula, a name, a file, a table of weights, or a fitted network or ANFIS.
    """
    from eqgen.evaluation.references import resolve_equation

    check_type("language", language, str, "text")
    return find_format(language).render(resolve_equation(equation).equation)

"""Message records: a code and its values. Their templates are the TOML files in `reporting/messages/`."""

import ast
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Self

from eqgen.core.formatting import format_count, format_list, format_row_numbers, to_json_value
from eqgen.core.options import format_option

TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "reporting" / "messages"


class Message(str):
    """A statement about a result. `code` is "FILE.KEY" of its template, and `values` fill the template's fields.

    It is also the formatted text, so that `result.notes` can be printed, joined and searched.
    """

    code: str
    values: Mapping[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        namespace, _, key = code.partition(".")
        message = super().__new__(cls, _TemplateFormatter().vformat(load_templates(namespace)[key], (), values))
        message.code, message.values = code, values
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return str.__new__, (type(self), str(self)), vars(self)


def filter_messages(notes: Iterable[str], *codes: str) -> list[Message]:
    """Return the `notes` that have one of `codes`."""
    return [note for note in notes if isinstance(note, Message) and note.code in codes]


def list_message_records(messages: Iterable[str]) -> list[dict[str, Any]]:
    """Return the `code`, `values` and `text` of each message, for JSON. Text from a saved file has no code."""
    return [
        {
            "code": getattr(message, "code", None),
            "values": to_json_value(getattr(message, "values", {})),
            "text": message,
        }
        for message in messages
    ]


@cache
def load_templates(namespace: str) -> dict[str, str]:
    return tomllib.loads((TEMPLATE_DIRECTORY / f"{namespace}.toml").read_text(encoding="utf-8"))


class _TemplateFormatter(Formatter):
    """`str.format`, with option references and the format specifications that docs/contributing.md lists."""

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        if not field_name.startswith("@"):
            return super().get_field(field_name, args, kwargs)
        name, _, source = field_name[1:].partition("=")
        value = kwargs[source] if source in kwargs else ast.literal_eval(source or "None")
        return format_option(name, value), name

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.split(" ", 1):
            case ["and" | "or" as conjunction, *quoted]:
                return format_list(list(value), quoted=bool(quoted), conjunction=conjunction)
            case ["join", separator]:
                return separator.join(value)
            case ["count", noun]:
                return format_count(value, noun)
            case ["plural", forms]:
                return forms.split("|")[value != 1]
            case ["if", forms]:
                return f"{forms}|".split("|")[not value]
            case ["rows"]:
                return format_row_numbers(value)
        return format(value, format_spec)

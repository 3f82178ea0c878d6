"""The notes on a table that are shown before a result, because they change which tests or inputs it rests on."""

from collections.abc import Iterable

from eqgen.core.messages import Message, filter_messages

SELECTION_TITLE = "About the tests"

_PROMINENT_CODES = (
    "data.unsaved_formulas",
    "data.hidden_rows",
    "data.singleton_groups",
    "data.stray_targets",
    "data.zero_targets",
    "data.target_transforms",
    "data.sparse_inputs",
    "data.incomplete_rows",
)


def list_selection_notes(notes: Iterable[str]) -> list[Message]:
    return filter_messages(notes, *_PROMINENT_CODES)

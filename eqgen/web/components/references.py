"""A list of the built-in code equations, with those first for which the table has every column."""

from functools import cache

from nicegui import ui

from eqgen.evaluation.matching.columns import find_column
from eqgen.evaluation.references import Reference, references
from eqgen.web.components.controls import add_select
from eqgen.web.page import Page

load_references = cache(references)


def add_reference_select(page: Page, label: str) -> ui.select:
    """The others stay in the list: choosing one gives the message that says which column it lacks."""

    def count_missing_columns(item: Reference) -> int:
        namespace = page.state.namespace
        return sum(not (namespace and find_column(namespace, v)) for v in item.equation.required_inputs)

    counts = {item.name: count_missing_columns(item) for item in load_references()}
    options = {
        item.name: f"{item.title or item.name}{' (lacks a column)' * bool(counts[item.name])}"
        for item in sorted(
            load_references(),
            key=lambda item: (counts[item.name] > 0, -len(item.equation.inputs) * (not counts[item.name])),
        )
    }
    return add_select(options, label, with_input=True)

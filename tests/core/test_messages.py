"""Message records, and every use of them and of option names in the source."""

import ast
import json
import pickle
import re
from functools import cache
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
from typer.main import get_command

import eqgen
from eqgen.cli import app
from eqgen.cli.spelling import format_flag
from eqgen.core import messages
from eqgen.core.messages import TEMPLATE_DIRECTORY, Message, list_message_records, load_templates
from eqgen.core.options import option_formatter

PACKAGE = Path(eqgen.__file__).parent


@cache
def parse_sources():
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def list_calls(function_name):
    """Yield each literal first argument of `function_name` in the source, with its call."""
    for tree in parse_sources().values():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function_name and node.args:
                first = node.args[0]
                for literal in (first.body, first.orelse) if isinstance(first, ast.IfExp) else (first,):
                    if isinstance(literal, ast.Constant):
                        yield literal.value, node


def list_templates():
    for path in TEMPLATE_DIRECTORY.glob("*.toml"):
        yield from ((f"{path.stem}.{key}", template) for key, template in load_templates(path.stem).items())


def list_fields(template):
    for _, name, specification, _ in Formatter().parse(template):
        if name:
            yield name
            yield from list_fields(specification)


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("{x:and}", ["a", "b", "c"], "a, b and c"),
        ("{x:or quoted}", ["a", "b"], '"a" or "b"'),
        ("{x:count test} {x:plural is|are}", 1200, "1,200 tests are"),
        ("{x:count test} {x:plural is|are}", 1, "1 test is"),
        ("a{x:if , b,} c", False, "a c"),
        ("{x:rows}", np.array([4, 10, 11, 12, 13]), "5 rows (4, 10-13)"),
        ("{x:rows}", np.arange(1, 20, 2), "10 rows (1, 3, 5, 7, 9, 11, 13, 15, ...)"),
        ("{x}", "{@where} {0.__class__}", "{@where} {0.__class__}"),
        ("{@where=x} {@keep_far=True} {@inputs}", "a > 1", "where='a > 1' keep_far=True `inputs`"),
    ],
)
def test_template_is_formatted(monkeypatch, template, value, expected):
    monkeypatch.setattr(messages, "load_templates", lambda namespace: {"key": template})
    assert Message("test.key", x=value) == expected


def test_message_keeps_its_text_code_and_values_through_pickle_and_json():
    with option_formatter.set(format_flag):
        message = Message("fit.subsampled", row_count=np.int64(20000))
    (record,) = json.loads(json.dumps(list_message_records([pickle.loads(pickle.dumps(message))])))
    assert (record["code"], record["values"]) == ("fit.subsampled", {"row_count": 20000})
    assert "20,000 tests" in record["text"]


def test_every_message_has_a_template_and_a_value_for_each_field():
    templates, calls = dict(list_templates()), list(list_calls("Message"))
    assert len(calls) > 100
    for code, call in calls:
        fields = {re.split(r"[.\[]", name)[0] for name in list_fields(templates[code]) if not name.startswith("@")}
        keywords = {keyword.arg for keyword in call.keywords}
        assert None in keywords or fields <= keywords, code


def test_every_option_in_a_message_is_a_flag_of_some_command():
    commands = get_command(app).commands.values()
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    names = {name for name, _ in list_calls("format_option")}
    names |= {name for _, template in list_templates() for name in re.findall(r"\{@(\w+)", template)}
    assert len(names) > 30
    assert {format_flag(name, None) for name in names} <= flags


def test_only_the_command_line_names_its_flags():
    commands = get_command(app).commands.values()
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    for path in [*parse_sources(), *TEMPLATE_DIRECTORY.glob("*.toml")]:
        if path.parent.name != "cli":
            assert not flags & set(re.findall(r"--[a-z-]+", path.read_text(encoding="utf-8"))), path

import inspect
import re
from pathlib import Path

import pytest
from typer.main import get_command

import eqgen
from eqgen.cli import app

ROOT = Path(__file__).parents[1]
PACKAGES = {"eqgen": eqgen, "eqgen.surrogates": eqgen.surrogates}


def list_entries(section):
    """Return the first cell of each row in the tables of `section`."""
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `([^`]+)` \|", page.split(f"\n## {section}\n")[1].split("\n## ")[0], re.MULTILINE)


def format_signature(package, name):
    """Return the signature without types, and with ... for a default that has no literal."""
    parameters = inspect.signature(getattr(package, name)).parameters.values()
    bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return name + re.sub(r"<factory>|<function .*? at 0x\w+>", "...", str(bare)).replace("'", '"')


def test_the_page_lists_every_command_with_options_that_it_has():
    commands = get_command(app).commands
    assert [usage.split()[1] for usage in list_entries("Commands")] == list(commands)
    for usage in list_entries("Commands"):
        options = {option for parameter in commands[usage.split()[1]].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", usage)) <= options, usage


@pytest.mark.parametrize("section", PACKAGES)
def test_the_page_lists_every_public_name_with_its_signature(section):
    package, documented = PACKAGES[section], {entry.partition("(")[0]: entry for entry in list_entries(section)}
    assert sorted(documented) == sorted(package.__all__)
    for name, entry in documented.items():
        assert getattr(package, name)
        assert entry == name or entry == format_signature(package, name)


def test_the_manual_names_nothing_that_is_not_public():
    public = {*PACKAGES, *(f"{section}.{name}" for section, package in PACKAGES.items() for name in package.__all__)}
    for page in {ROOT / "README.md", *ROOT.glob("docs/*.md")} - {ROOT / "docs" / "contributing.md"}:
        text = page.read_text(encoding="utf-8")
        named = set(re.findall(r"(?<![\w/.])eqgen(?:\.surrogates)?\.(?!git\b)\w+", text))
        for module, names in re.findall(r"^from (eqgen\S*) import ([\w, ]+)", text, re.MULTILINE):
            named |= {f"{module}.{name.strip()}" for name in names.split(",")}
        assert not named - public, page.name

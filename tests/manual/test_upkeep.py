import re
from pathlib import Path

import pytest
from typer.main import get_command

from eqgen import InputError
from eqgen.cli import app

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PREDICT = '```sh\neqgen predict "y = 2*x" x=3\n```\n'


def read(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return re.sub(r"(?s)```.*?```", "", read(page))


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (PREDICT.replace("x=3", "x=3 --levels 0.9"), "No such option"),
        (PREDICT.replace("x=3", "z=3"), "z is not among"),
        (PREDICT.replace('"', "'"), "every shell"),
        (PREDICT + "```text output\ny = 7\n```", "is not in"),
        ("```python\nimport eqgen\neqgen.read_tables\n```", "read_tables"),
        ('```python\nimport eqgen\neqgen.Equation.parse("2*x")(x=3)  # 6.1\n```', "2\\*x"),
        ("```\neqgen references\n```", "Nothing checks"),
        ("```toml ours.toml\nformula = 1\n```", "No command uses"),
    ],
)
def test_a_broken_example_is_caught(run_page, page, message):
    with pytest.raises((AssertionError, AttributeError, InputError), match=message):
        run_page(page)


def test_few_examples_are_not_run():
    assert sum(read(page).count("\n<!-- not run") for page in MANUAL) <= 2


def test_the_readme_shows_the_equation_that_its_worked_study_is_held_to():
    equation = re.search(r"(?s)```text equation\n(.+?)\n```", read(ROOT / "reports/concrete_strength/README.md"))[1]
    for line in equation.splitlines():
        assert line in read(ROOT / "README.md")


def test_every_option_that_the_manual_names_exists():
    options = {
        name
        for command in get_command(app).commands.values()
        for item in command.params
        for name in (*item.opts, *item.secondary_opts)
    }
    for page in MANUAL:
        text = re.sub(r"`(python|pip|pytest) [^`]*`", "", read_prose(page))
        assert not set(re.findall(r"--[a-z][\w-]+", text)) - {*options, "--help"}, page.name


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*MANUAL, *ROOT.glob("reports/**/README.md"), ROOT / "datasets" / "README.md"]:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_prose(page)):
            target = page.parent / name if name else page
            assert target.is_file(), f"{page}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.+)", read_prose(target).lower())
                assert anchor in [re.sub(r"[^\w -]", "", item).replace(" ", "-") for item in headings], (page, anchor)

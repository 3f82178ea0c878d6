"""Runs the examples of a page of the manual, in order, in an empty directory. docs/contributing.md has the rules.

Commands and code run as they are printed, with four shortcuts: every search has 5% of its effort, a study's
surrogates are minimal, there is one core, and figures are left blank. The pages are divided among several files so
that xdist can spread them.
"""

import ast
import importlib
import pkgutil
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from eqgen.cli import app
from eqgen.reporting.figures import rendering, style
from eqgen.surrogates import definitions, kinds
from eqgen.symbolic.settings import SearchSettings

ROOT = Path(__file__).parents[2]
EFFORT = 0.05
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
THIS_SUITE = "python run.py pytest"


@dataclass
class PageRunner:
    """Runs one page. `printed` is the output of the last block of commands, and `unused` the files not yet named."""

    monkeypatch: pytest.MonkeyPatch
    names: dict
    unused: set
    printed: str = ""

    def run_block(self, language, label, body):
        match language, label:
            case "sh", "":
                self.printed = "".join(self.run_command(line) for line in body.splitlines() if line != THIS_SUITE)
            case "python", "":
                self.run_python(body)
            case "text", "output":
                for line in set(body.splitlines()) - {"..."}:
                    assert line in self.printed, f"{line!r} is not in:\n{self.printed}"
            case "text", "":
                pass
            case _:
                assert "." in label, f"Nothing checks this block:\n{body}"
                self.write(Path(label), body)

    def run_command(self, line):
        program, *arguments = shlex.split(line.removeprefix("python run.py "))
        assert program == "eqgen" and "'" not in re.sub('".*?"', "", line), f"This cannot run in every shell: {line}"
        self.unused -= {Path(argument).stem for argument in arguments}
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        return result.stdout

    def run_python(self, body):
        for statement in ast.parse(body).body:
            source = ast.unparse(statement)
            if expected := re.search(r"# (\d+(?:\.(\d+))?)$", body.splitlines()[statement.end_lineno - 1]):
                assert round(eval(source, self.names), len(expected[2] or "")) == float(expected[1]), source
            else:
                exec(source, self.names)

    def write(self, path, body):
        """A module for one of eqgen's packages joins that package, without touching the checkout."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body, encoding="utf-8")
        self.unused.add(path.stem)
        if path.parts[0] == "eqgen":
            package = importlib.import_module(".".join(path.parent.parts))
            self.monkeypatch.setattr(package, "__path__", [*package.__path__, str(path.parent.resolve())])
            kind_names = tuple(module.name for module in pkgutil.iter_modules(kinds.__path__))
            self.monkeypatch.setattr(definitions, "KIND_NAMES", kind_names)  # They were listed on import.


@pytest.fixture
def run_page(tmp_path, monkeypatch, small_forests, quick_study):
    """Takes a page's path in the repository, or else its text."""
    check_settings = SearchSettings.__post_init__

    def set_low_effort(settings):
        check_settings(settings)
        object.__setattr__(settings, "effort", EFFORT)

    monkeypatch.setattr(SearchSettings, "__post_init__", set_low_effort)
    monkeypatch.setattr(rendering, "_render_figure", lambda draw: rendering.RenderedFigure(b"", b"", 1, 1))
    monkeypatch.setattr(style, "encode_figure", lambda figure, kind: b"")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "datasets", "datasets")

    def run_page(page):
        text = (ROOT / page).read_text(encoding="utf-8") if page.endswith(".md") else page
        blocks, runner = BLOCK.findall(text), PageRunner(monkeypatch, {}, set())
        assert text.count("```") == 2 * len(blocks), "A block is indented or not closed."
        for is_skipped, *block in blocks:
            if not is_skipped:
                runner.run_block(*block)
        assert not runner.unused, "No command uses these files."

    return run_page

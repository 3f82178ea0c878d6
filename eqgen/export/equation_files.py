"""The JSON, Python and LaTeX files in which every command saves an equation."""

from pathlib import Path

from eqgen.export.languages.latex import to_latex_clause
from eqgen.export.languages.python import to_python
from eqgen.expressions import Equation


def list_equation_file_names(stem: str) -> list[str]:
    return [f"{stem}.json", f"{stem}.py", f"{stem}.tex"]


def render_equation_files(equation: Equation, stem: str, directory: str | Path) -> dict[str, str]:
    """Return each file's text by name. Paths in the JSON are relative to `directory`."""
    texts = [equation.to_json(Path(directory)), to_python(equation), to_latex_clause(equation)]
    return dict(zip(list_equation_file_names(stem), texts, strict=True))

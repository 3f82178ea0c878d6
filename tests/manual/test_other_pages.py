from pathlib import Path

import pytest

PAGES = {path.name for path in (Path(__file__).parents[2] / "docs").glob("*.md")}


@pytest.mark.parametrize("page", sorted(PAGES - {"tutorial.md"}))
def test_the_examples_run(run_page, page):
    run_page(f"docs/{page}")

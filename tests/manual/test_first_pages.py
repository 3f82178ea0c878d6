import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
@pytest.mark.usefixtures("two_folds")
def test_the_examples_run(run_page, page):
    run_page(page)

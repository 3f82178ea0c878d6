"""The explanation in the Judge step: SHAP values and partial dependence of the equation or of a surrogate."""

from dataclasses import replace
from functools import partial

from eqgen.web import tasks
from eqgen.web.components import controls
from eqgen.web.components.progress import add_report_job
from eqgen.web.page import Page
from eqgen.web.runs import Run
from eqgen.web.worker import Task

_MODELS = {
    "": "the equation",
    "ensemble": "an ensemble",
    "gradient-boosting": "gradient boosting",
    "gaussian-process": "a Gaussian process",
    "forest": "a random forest",
    "network": "a neural network",
    "anfis": "an ANFIS",
}


def build_explanation(page: Page, run: Run) -> None:
    def create_task(surrogate: str, size: int) -> Task:
        options = run.config.dataset_options if surrogate else replace(run.config.dataset_options, inputs=())
        model = surrogate or replace(run.front[size], alternatives=())
        return partial(tasks.explain_model, run.prepared.table, options, model, run.config.settings.seed)

    def build_job(subject: tuple[str, int]) -> None:
        parent = run.directory / "explanations" / (subject[0] or f"equation-{subject[1]}")
        add_report_job(page, "Explain", parent, partial(create_task, *subject))

    with controls.add_row():
        controls.add_hint("SHAP values, dependence and interactions of")
        select = (
            controls.add_select(_MODELS, value="", on_change=page.refresh).props("aria-label=Model").classes("size")
        )
    page.add_region(lambda: (str(select.value), run.resolve_size(page.size)), build_job)

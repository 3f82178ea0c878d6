"""`eqgen.distill`."""

from dataclasses import dataclass, fields
from typing import Any

from eqgen.core.config import check_type
from eqgen.core.errors import InputError
from eqgen.core.messages import list_message_records
from eqgen.data.frames import convert_polars_frame
from eqgen.expressions import Equation
from eqgen.expressions.held_out import list_held_out_cautions
from eqgen.model_selection import Scores, compute_scores
from eqgen.surrogates.custom import check_fitted_regressor, check_matrix
from eqgen.symbolic.distillation import distill_model
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset
from eqgen.symbolic.settings import SearchSettings, Steering


@dataclass(frozen=True, repr=False)
class DistilledEquation(Equation):
    """`fidelity` scores it against the model, on rows that the search did not see; `accuracy`, against real tests."""

    fidelity: Scores | None = None
    accuracy: Scores | None = None

    def to_dict(self) -> dict[str, Any]:
        scores = {name: value.to_dict() for name, value in self._scores.items()}
        return {"equation": self.text, **scores, "messages": list_message_records(self.cautions)}

    def _repr_html_(self) -> str:
        from eqgen.reporting.document import Formula, Section
        from eqgen.reporting.renderers.html import format_html_fragment
        from eqgen.reporting.sections.scores import build_scores_table

        return format_html_fragment([Section("", [Formula(self), *build_scores_table(self._scores)])])

    @property
    def _scores(self) -> dict[str, Scores]:
        return {name: scores for name in ("fidelity", "accuracy") if (scores := getattr(self, name))}


def distill(
    model: Any,
    X: Any,
    *,
    target: str = "y",
    held_out: tuple[Any, Any] | None = None,
    steering: Steering | None = None,
    **settings: Any,
) -> DistilledEquation:
    """Return an equation that follows the fitted regressor `model` at and near the rows of `X`, valid over their range.

    `target` is a header, such as "V_u [kN]". `held_out` is the X and y of real tests that `model` was not fitted to.
    `settings` are `max_size`, `time_limit`, `effort`, `operators`, `loss`, `seed` and `structure`.
    """
    check_fitted_regressor(model)
    check_type("steering", steering, Steering | None, "a Steering")
    if held_out is not None and not (isinstance(held_out, tuple | list) and len(held_out) == 2):
        raise InputError(f"`held_out` must be a pair (X, y), not a {type(held_out).__name__}.")
    check_matrix(X := convert_polars_frame(X))
    equation, fidelity = distill_model(model, X, target, SearchSettings.from_toml(settings), steering or Steering())
    values = {field.name: getattr(equation, field.name) for field in fields(Equation)}
    if held_out:
        dataset = convert_arrays_to_dataset(convert_polars_frame(held_out[0]), held_out[1])
        predicted = equation.evaluate(dataset.columns)
        values["cautions"] = list_held_out_cautions(dataset.measured, predicted)
        values["accuracy"] = compute_scores(dataset.measured, predicted)
    return DistilledEquation(**values, fidelity=fidelity)

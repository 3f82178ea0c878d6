"""The diagram and the training curves of a network or an ANFIS."""

from functools import partial

from eqgen.reporting.document import Plot, Section
from eqgen.reporting.figures.architecture import plot_anfis, plot_network
from eqgen.reporting.figures.convergence import plot_convergence
from eqgen.surrogates import ANFIS, TanhNetwork
from eqgen.surrogates.trials import Trial


def build_training_sections(trial: Trial, name: str, number: int) -> list[Section]:
    """Return nothing for other models. `number` makes the file names unique. Published weights have no curves."""
    model = trial.model
    if isinstance(model, TanhNetwork):
        caption = (
            f"The layers of {name}. A line's width is the size of its weight between scaled values: blue is positive, "
            "and orange negative. Each unit also has a bias."
        )
        plots = [Plot(f"layers-{number}", caption, partial(plot_network, model))]
    elif isinstance(model, ANFIS):
        caption = (
            f"The layers of {name}. Each rule fires by the {model.firing} of its sets' grades. The result is the sum "
            "of the rules' outputs, each linear in the inputs, weighted by the normalised firing strengths."
        )
        plots = [Plot(f"layers-{number}", caption, partial(plot_anfis, model))]
    else:
        return []
    if history := getattr(model, "history_", None):
        caption = f"The error of {name} during training"
        caption += ", first by the particle swarm." if len(history.swarm) else "."
        if (restarts := getattr(model, "restarts", 1)) > 1:
            caption += f" It is the best of {restarts} starts."
        plots.append(Plot(f"training-{number}", caption, partial(plot_convergence, history, model.ranges_.target)))
    return [Section("", plots)]

"""Plots an ANFIS's membership functions, before and after training."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from eqgen.reporting.figures.axes import Axis, label_axes
from eqgen.reporting.figures.style import COLOURS, create_panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from eqgen.surrogates.anfis.fuzzy_sets import FuzzySet


def plot_membership_functions(
    before: Sequence[FuzzySet], after: Sequence[FuzzySet], ranges: Mapping[str, tuple[float, float]]
) -> Figure:
    """Return a panel for each input, over its entry in `ranges`. The sets `before` training are dotted."""
    inputs = list(dict.fromkeys(fuzzy_set.input for fuzzy_set in after))
    with create_panels(len(inputs), share_y=True) as (figure, all_axes):
        for axes, variable in zip(all_axes, inputs, strict=True):
            x = np.linspace(*ranges[variable.name], 120)
            pairs = [pair for pair in zip(before, after, strict=True) if pair[1].input == variable]
            for (initial, final), colour in zip(pairs, cycle(COLOURS)):
                axes.plot(x, initial.grade(x), ":", color=colour, linewidth=1)
                axes.plot(x, final.grade(x), color=colour)
            label_axes(axes, Axis.from_variable(variable), Axis("Membership"), shared_y=True)
            axes.set_ylim(0, 1.05)
    return figure

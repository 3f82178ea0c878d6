"""Draws the layers of a network and of an ANFIS."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.reporting.figures.axes import Axis
from eqgen.reporting.figures.style import COLOURS, GREY, create_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from eqgen.surrogates import ANFIS, TanhNetwork
    from eqgen.surrogates.scaling import VariableRanges

MAX_NODES = 20
"""A larger layer is drawn as its first nodes, an ellipsis and its last node."""
_NODE_HEIGHT, _MARGIN_HEIGHT = 0.27, 0.9  # Inches.
_NODE_AREA = 270  # Square points.

type Point = tuple[float, float]
type Nodes = dict[int, Point]
"""The position of each node that is drawn, by its index in the layer."""


def plot_network(network: TanhNetwork) -> Figure:
    """Hidden units have the names that the unfolded formula gives them. An edge's width is its weight's magnitude."""
    sizes, layers = network.architecture_.sizes, network.list_layers()
    with create_panels(1, row_height=_compute_height(sizes)) as (figure, (axes,)):
        nodes = [_locate_nodes(axes, x, size, max(sizes)) for x, size in enumerate(sizes)]
        max_weight = max(np.abs(layer.matrix[:, :-1]).max() for layer in layers) or 1.0
        for (sources, targets), layer in zip(pairwise(nodes), layers, strict=True):
            edges = [(sources[column], targets[row]) for row in targets for column in sources]
            weights = layer.matrix[np.ix_(list(targets), list(sources))].ravel() / max_weight
            colours = [COLOURS[int(weight < 0)] for weight in weights]
            _draw_edges(axes, edges, colors=colours, linewidths=0.15 + 2 * np.abs(weights), alpha=0.7)
        for hidden, first in zip(nodes[1:-1], accumulate(sizes[1:], initial=1), strict=False):
            _draw_nodes(axes, hidden, "o", [f"$H_{{{first + index}}}$" for index in hidden])
        _draw_variables(axes, network.ranges_, nodes[0], nodes[-1], "")
        hidden_titles = [
            f"{size} {layer.activation} unit{'s' * (size > 1)}"
            for size, layer in zip(sizes[1:-1], layers, strict=False)
        ]
        _label_layers(axes, ["Inputs", *hidden_titles, f"Output ({layers[-1].activation})"])
    return figure


def plot_anfis(model: ANFIS) -> Figure:
    """Draw Jang's five layers. If there are over `MAX_NODES` sets, one node stands for all those of an input."""
    antecedents, input_count = model.rule_base_.antecedents, len(model.ranges_.inputs)
    input_of_set, sets_of_rule = antecedents.input_of_set, antecedents.sets_of_rule
    set_counts, rule_count = np.bincount(input_of_set), len(sets_of_rule)
    labels = [f"$\\mu_{{{number}}}$" for count in set_counts for number in range(1, count + 1)]
    if len(input_of_set) > MAX_NODES:
        input_of_set, sets_of_rule = np.arange(input_count), input_of_set[sets_of_rule]
        labels = [f"{count}$\\mu$" for count in set_counts]
    sizes = (input_count, len(labels), rule_count, rule_count, rule_count, 1)
    with create_panels(1, row_height=_compute_height(sizes)) as (figure, (axes,)):
        inputs, sets, rules, shares, outputs, total = (
            _locate_nodes(axes, x, size, max(sizes)) for x, size in enumerate(sizes)
        )
        edges = [(inputs[input_of_set[index]], point) for index, point in sets.items()]
        edges += [(sets[index], rules[rule]) for rule in rules for index in sets_of_rule[rule] if index in sets]
        edges += [(rule, share) for rule in rules.values() for share in shares.values()]
        edges += [edge for rule in rules for edge in ((shares[rule], outputs[rule]), (outputs[rule], total[0]))]
        _draw_edges(axes, edges, colors=GREY, linewidths=0.5 if len(edges) < 200 else 0.15)
        _draw_nodes(axes, sets, "s", [labels[index] for index in sets])
        _draw_nodes(axes, rules, "o", ["Π" if antecedents.firing == "product" else "min"] * len(rules))
        _draw_nodes(axes, shares, "o", ["N"] * len(shares))
        _draw_nodes(axes, outputs, "s", [f"$H_{{{rule + 1}}}$" for rule in outputs])
        _draw_variables(axes, model.ranges_, inputs, total, "Σ")
        counts = f"{set_counts.sum()} sets", f"{rule_count} rule{'s' * (rule_count > 1)}"
        _label_layers(axes, ["Inputs", *counts, "Normalisation", "Linear outputs", "Sum"])
    return figure


def _compute_height(sizes: Sequence[int]) -> float:
    return _MARGIN_HEIGHT + _NODE_HEIGHT * np.clip(max(sizes), 5, MAX_NODES)


def _locate_nodes(axes: Axes, x: float, count: int, max_count: int) -> Nodes:
    """Return the nodes of a layer, centred within 0 <= y <= 1, and draw the ellipsis for any that are omitted."""
    slot_count = min(count, MAX_NODES)
    step = min(1 / slot_count, 4 / min(max_count, MAX_NODES))
    heights = (0.5 - step * (np.arange(slot_count) - (slot_count - 1) / 2)).tolist()
    if count > MAX_NODES:
        axes.text(x, heights.pop(-2), "⋮", ha="center", va="center")
    return {index: (x, y) for index, y in zip([*range(len(heights) - 1), count - 1], heights, strict=True)}


def _draw_edges(axes: Axes, edges: Sequence[tuple[Point, Point]], **style: Any) -> None:
    from matplotlib.collections import LineCollection

    axes.add_collection(LineCollection(np.array(edges), zorder=1, **style))  # type: ignore[arg-type]


def _draw_nodes(axes: Axes, nodes: Nodes, marker: str, labels: Sequence[str]) -> None:
    x, y = np.array(list(nodes.values())).T
    axes.scatter(x, y, _NODE_AREA, "white", marker=marker, edgecolors="black", linewidths=0.7, zorder=2, clip_on=False)
    for point, label in zip(nodes.values(), labels, strict=True):
        axes.text(*point, label, ha="center", va="center_baseline", fontsize=6.5, parse_math=True)


def _draw_variables(axes: Axes, ranges: VariableRanges, inputs: Nodes, output: Nodes, output_label: str) -> None:
    _draw_nodes(axes, inputs, "o", [""] * len(inputs))
    _draw_nodes(axes, output, "o", [output_label])
    entries = [*((ranges.inputs[index], point, -1) for index, point in inputs.items()), (ranges.target, output[0], 1)]
    for variable, point, side in entries:
        style: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "parse_math": True}
        axes.annotate(Axis.from_variable(variable).label, point, (12 * side, 0), textcoords="offset points", **style)


def _label_layers(axes: Axes, titles: Sequence[str]) -> None:
    for x, title in enumerate(titles):
        axes.annotate(title, (x, 1), (0, 6), textcoords="offset points", ha="center", annotation_clip=False)
    axes.set(xlim=(-0.1, len(titles) - 0.9), ylim=(0, 1))
    axes.set_axis_off()

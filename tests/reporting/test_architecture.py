import numpy as np
import pandas as pd

from eqgen.reporting.figures.architecture import MAX_NODES, plot_anfis, plot_network
from eqgen.surrogates import ANFIS, TanhNetwork

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, 2)), columns=["d [mm]", "cost ($)"])
Y = X.prod(axis=1).rename("V [kN]")


def test_a_network_has_an_edge_for_each_weight_and_the_formulas_unit_names():
    network = TanhNetwork((3, 2), max_epochs=2).fit(X, Y)
    (axes,) = plot_network(network).axes
    assert [len(edges.get_segments()) for edges in axes.collections[:3]] == [6, 6, 2]
    names = {text.get_text().translate(str.maketrans("", "", "${}")) for text in axes.texts}
    assert names >= {"d (mm)", "V (kN)", *(term.variable.name for term in network.to_equation().terms)}


def test_a_large_layer_is_elided_but_counted():
    (axes,) = plot_anfis(ANFIS(5, start="grid", max_epochs=0).fit(X, Y)).axes
    labels = [text.get_text() for text in axes.texts]
    assert labels.count("Π") == MAX_NODES - 1
    assert {"10 sets", "25 rules", "$H_{25}$", "⋮"} <= set(labels)

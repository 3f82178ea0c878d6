"""Functions that plot result records on a new matplotlib Figure. None uses pyplot, and all are thread-safe."""

from eqgen.reporting.figures.axes import Axis as Axis
from eqgen.reporting.figures.importance import plot_importance as plot_importance
from eqgen.reporting.figures.membership import plot_membership_functions as plot_membership_functions
from eqgen.reporting.figures.pareto_front import plot_pareto_front as plot_pareto_front
from eqgen.reporting.figures.predictions import ParityPanel as ParityPanel
from eqgen.reporting.figures.predictions import plot_parity as plot_parity
from eqgen.reporting.figures.predictions import plot_ratios as plot_ratios
from eqgen.reporting.figures.style import render_figure_files as render_figure_files
from eqgen.reporting.figures.sweeps import Curve as Curve
from eqgen.reporting.figures.sweeps import ResponsePanel as ResponsePanel
from eqgen.reporting.figures.sweeps import TrendPanel as TrendPanel
from eqgen.reporting.figures.sweeps import plot_responses as plot_responses
from eqgen.reporting.figures.sweeps import plot_trends as plot_trends

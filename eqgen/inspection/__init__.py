"""How a model responds to its inputs: importance, parametric sweeps and trend lines."""

"""Properties of an equation: interval bounds, derivatives, monotonicity, dimensions and size."""

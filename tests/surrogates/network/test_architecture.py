import numpy as np
import pytest

from eqgen.surrogates.network.architecture import Architecture
from eqgen.surrogates.training import Batch, append_ones


@pytest.mark.parametrize("hidden", [(4,), (3, 2)])
@pytest.mark.parametrize("activation", ["tanh", "logistic", "linear"])
@pytest.mark.parametrize("output", ["tanh", "logistic", "linear"])
def test_derivatives_agree_with_finite_differences(hidden, activation, output):
    rng = np.random.default_rng(0)
    network = Architecture((3, *hidden, 1), (activation,) * len(hidden) + (output,))
    weights = rng.normal(size=network.weight_count)
    batch = Batch(append_ones(rng.uniform(-1, 1, (2100, 3))), rng.normal(size=2100))  # More than one block.
    residuals = network.predict(weights, batch.inputs) - batch.target
    jacobian = np.array(
        [
            (network.predict(weights + step, batch.inputs) - network.predict(weights - step, batch.inputs)) / 2e-6
            for step in 1e-6 * np.eye(len(weights))
        ]
    )

    hessian, gradient = network.compute_normal_equations(weights, batch)

    assert hessian == pytest.approx(jacobian @ jacobian.T, rel=1e-6, abs=1e-5)
    assert gradient == pytest.approx(jacobian @ residuals, rel=1e-6, abs=1e-5)
    assert network.compute_sse_and_gradient(weights, batch)[1] == pytest.approx(
        jacobian @ residuals, rel=1e-6, abs=1e-5
    )

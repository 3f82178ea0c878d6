import signal
from contextvars import copy_context

import numpy as np
import pytest

from eqgen.core.cancellation import CancellationToken, CancelledError, active_token
from eqgen.expressions import Equation
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.optimize.templates.fitting import fit_template
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.mutations.tracing import Linearization


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no interval timer")
def test_sigint_during_a_kernel_raises_keyboard_interrupt():
    """On so many rows, most of the time is spent in compiled code. numba can turn the interrupt into a SystemError."""
    inputs = np.random.default_rng(0).uniform(1, 2, (2, 20_000))
    problem, term = LeastSquaresProblem(inputs, inputs.sum(axis=0), relative=True), Term(1.0, ((0, 0.3), (1, 0.7)))

    def run_kernels():
        Linearization(fit_constants(term, problem).expression, problem)

    run_kernels()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.001, 0.01, 60):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay, 2)  # Again, if a finaliser swallowed the first.
                for _ in range(10_000):
                    run_kernels()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_cancelled_run_stops_before_the_next_fit():
    x = np.arange(1.0, 20)
    token = CancellationToken()
    token.cancel()
    context = copy_context()
    context.run(active_token.set, token)
    with pytest.raises(CancelledError):
        context.run(fit_constants, Term(1.0), LeastSquaresProblem(x[None], x, relative=True))
    with pytest.raises(CancelledError):
        context.run(fit_template, Equation.parse("k*x"), {"x": x}, x, relative=True)

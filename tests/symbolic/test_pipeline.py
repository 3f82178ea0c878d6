"""The search's use of its run context, on synthetic data."""

import gc

import numpy as np
import pandas as pd
import pytest

from eqgen.core.cancellation import CancellationToken, CancelledError
from eqgen.parallel.context import RunContext
from eqgen.symbolic.pipeline import find_equations
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.search_config import resolve_search_config


@pytest.fixture(autouse=True)
def report_every_expansion(monkeypatch):
    monkeypatch.setattr("eqgen.symbolic.search_run._PROGRESS_INTERVAL_SECONDS", 0)


def run_search(progress=None, cancellation=None):
    a, b, noise = np.random.default_rng(0).uniform([1, 1, 0.95], [5, 5, 1.05], (60, 3)).T
    dataset = convert_arrays_to_dataset(pd.DataFrame({"a": a, "b": b}), (a**1.5 + 2 / b) * noise)
    config = resolve_search_config(dataset, SearchSettings(effort=0.2), Steering())
    with RunContext(1, progress, cancellation) as context:
        return find_equations(dataset, config, context)


def test_progress_events_carry_equations_and_do_not_change_the_result():
    events = []
    assert run_search(events.append) == run_search()
    fractions = [event.fraction for event in events]
    assert len(fractions) > 1 and fractions == sorted(fractions) and 0 <= fractions[0] < fractions[-1] <= 1
    assert {variable.name for variable in events[-1].equations[-1].inputs} == {"a", "b"}


def test_search_leaves_garbage_collection_enabled():
    states = set()
    run_search(lambda event: states.add(gc.isenabled()))
    assert states == {True}


def test_cancellation_stops_the_search_before_the_next_expansion():
    token, events = CancellationToken(), []

    def cancel_on_event(event):
        events.append(event)
        token.cancel()

    with pytest.raises(CancelledError):
        run_search(cancel_on_event, token)
    assert len(events) == 1

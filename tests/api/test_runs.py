"""A run owns its state: concurrency, progress events, cancellation and logging. The data are synthetic."""

import gc
import logging
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import eqgen

pytestmark = pytest.mark.usefixtures("small_forests")

SEARCH = {"effort": 0.05, "max_size": 12}
FORM = {"form": "k*d^p*f_c^q"}


def list_workers():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if "popen_loky" in " ".join(child.cmdline())]


@pytest.mark.usefixtures("two_folds")
def test_two_concurrent_fits_give_their_serial_results(beams):
    expected = [eqgen.fit(beams, "V", n_jobs=1, **options).to_dict() for options in (SEARCH, FORM)]
    with ThreadPoolExecutor(1) as pool:
        futures = []

        def start_second_fit(event):
            if event.stage == "equation":  # The first fit's worker is busy with a fold.
                futures.append(pool.submit(eqgen.fit, beams, "V", n_jobs=2, **FORM))

        first = eqgen.fit(beams, "V", n_jobs=2, progress=start_second_fit, **SEARCH)
    actual = [first.to_dict(), futures[0].result().to_dict()]
    for content in (*actual, *expected):
        del content["surrogates"]["log-forest"], content["importance"]  # `small_forests` does not reach a worker.
    assert actual == expected


def test_cancelled_fit_raises_and_leaves_no_process(beams):
    token, stages, running_workers = eqgen.CancellationToken(), [], []

    def cancel_during_search(event):
        stages.append(event.stage)
        if event.stage == "search":
            running_workers.extend(list_workers())
            token.cancel()

    with pytest.raises(eqgen.CancelledError):
        eqgen.fit(beams, "V", time_limit=2.9, n_jobs=2, progress=cancel_during_search, cancellation=token)
    assert stages[-2:] == ["start", "search"]
    assert running_workers
    assert not list_workers()


@pytest.mark.usefixtures("quick_study")
def test_progress_events_have_stage_fraction_and_equations_and_are_logged(beams, caplog):
    events = []
    with caplog.at_level(logging.INFO, logger="eqgen"):
        result = eqgen.fit(beams, "V", n_jobs=1, progress=events.append, **FORM)
    events = [event for event in events if event.stage != "compile"]
    assert [event.stage for event in events] == [
        *["read", "start", "equation"],
        *["fold"] * 5,
        *["importance", "sweep", "review"],
    ]
    fractions = [event.fraction for event in events]
    assert (fractions, fractions[0], fractions[-1]) == (sorted(fractions), 0, 1)
    assert [equation.text for equation in events[2].equations] == [result.equation.text]
    assert events[0] == "Read 200 tests"
    assert set(events) <= set(caplog.messages)


def test_search_leaves_garbage_collection_on(beams, monkeypatch):
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("gc.disable affects every thread"))
    eqgen.EquationRegressor(effort=0.02).fit(beams[["d [mm]", "f_c [MPa]"]], beams["V [kN]"])


def test_error_names_the_python_keyword(beams):
    with pytest.raises(eqgen.InputError, match="max_size=2") as error:
        eqgen.fit(beams, "V", form="d*sqrt(f_c)*?", max_size=2, n_jobs=1)
    assert "--" not in str(error.value)


def distill_equation(beams):
    X = beams[["d [mm]", "f_c [MPa]"]]
    return eqgen.distill(eqgen.surrogates.OnLogarithms().fit(X, beams["V [kN]"]), X, effort=0.02)


EQUATION = "V = 0.1*d*sqrt(f_c)"
COMMANDS = {
    "fit": lambda beams: eqgen.fit(beams, "V", n_jobs=1, **FORM),
    "train": lambda beams: eqgen.train(beams, "V", ["linear"]),
    "check": lambda beams: eqgen.check(beams, "V", [EQUATION]),
    "calibrate": lambda beams: eqgen.calibrate(beams, "V", EQUATION, scatter={"f_c": 0.15}),
    "predict": lambda beams: eqgen.predict(EQUATION, beams),
    "sweep": lambda beams: eqgen.sweep(EQUATION, beams),
    "trends": lambda beams: eqgen.trends(beams, "V", "linear", repeating=["d", "f_c"]),
    "distill": distill_equation,
}


@pytest.mark.usefixtures("undrawn_figures", "quick_study", "two_folds")
@pytest.mark.parametrize("command", COMMANDS)
def test_every_result_has_a_dict_files_a_short_repr_and_a_notebook_display(beams, tmp_path, command):
    beams["a [mm]"] = beams["d [mm]"] * (2 + beams.index % 7 / 4)
    result = COMMANDS[command](beams)
    content = result.to_dict()
    assert all(record["code"] for record in content["messages"])
    assert len(repr(result)) < 160
    assert "</" in result._repr_html_()
    result.save(tmp_path / "results")
    assert any(path.is_file() for path in tmp_path.rglob("*"))

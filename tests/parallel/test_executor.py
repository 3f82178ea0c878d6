import os
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from eqgen import CancellationToken, CancelledError
from eqgen.cli.spelling import format_flag
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.options import format_option, option_formatter
from eqgen.parallel.context import RunContext


@pytest.fixture
def context():
    with RunContext(n_jobs=2) as context:
        yield context


def test_caller_and_worker_share_the_tasks_and_results_keep_their_order(context):
    tasks = [partial(lambda number: (number, os.getpid()), number) for number in range(6)]
    numbers, process_ids = zip(*context.run_tasks(tasks), strict=True)
    assert numbers == tuple(range(6))
    assert len(set(process_ids)) == 2
    assert process_ids[0] == os.getpid()


def test_error_is_the_first_that_a_serial_run_would_raise(context):
    with pytest.raises(ValueError, match="first"):
        list(context.run_tasks([int, partial(int, "first"), partial(int, "second")]))


def test_dead_worker_raises_and_is_replaced_on_the_next_call(context):
    with pytest.raises(RuntimeError):
        list(context.run_tasks([int, partial(os._exit, 1)]))
    assert list(context.run_tasks([os.getpid] * 2, prefer="running")) == [os.getpid()] * 2
    assert len(set(context.run_tasks([os.getpid] * 2))) == 2


def test_workers_are_reused_after_success_and_ended_with_their_files_after_an_error():
    with RunContext(n_jobs=2) as context:
        _, (directory, process_id) = context.run_tasks([int, lambda: (tempfile.mkdtemp(), os.getpid())])
    with pytest.raises(KeyError), RunContext(n_jobs=2) as context:
        assert list(context.run_tasks([int, os.getpid])) == [0, process_id]
        assert Path(directory).exists()
        raise KeyError
    assert not Path(directory).exists()
    assert not psutil.pid_exists(process_id)


def test_ending_one_context_leaves_the_workers_of_another(context):
    process_ids = list(context.run_tasks([os.getpid] * 2))
    with RunContext(n_jobs=2) as other:
        assert list(other.run_tasks([int, os.getpid]))[1] not in process_ids
        list(other.run_tasks([int, int], prefer="threads"))
    assert list(context.run_tasks([os.getpid] * 2)) == process_ids


def test_cancellation_terminates_a_worker_that_would_never_finish():
    token = CancellationToken()
    with RunContext(n_jobs=2, cancellation=token) as context:
        _, process_id = context.run_tasks([int, os.getpid])
        threading.Timer(0.2, token.cancel).start()
        with pytest.raises(CancelledError):
            list(context.run_tasks([int, partial(time.sleep, 3600)]))
        assert not psutil.pid_exists(process_id)


def test_threads_see_the_cancellation_token():
    token = CancellationToken()
    with RunContext(n_jobs=2, cancellation=token) as context, pytest.raises(CancelledError):
        list(context.run_tasks([lambda: (token.cancel(), raise_if_cancelled())] * 2, prefer="threads"))
    raise_if_cancelled()


@pytest.mark.parametrize("prefer", ["processes", "threads"])
def test_tasks_spell_options_as_the_caller_does(context, prefer):
    with option_formatter.set(format_flag):
        assert list(context.run_tasks([partial(format_option, "max_size", 2)] * 2, prefer)) == ["--max-size 2"] * 2

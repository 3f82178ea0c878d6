"""A real Dask scheduler and worker processes on 127.0.0.1."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import eqgen
from eqgen import InputError, cluster
from eqgen.parallel import dask_backend
from eqgen.parallel.context import RunContext

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WITHOUT_EQGEN = "sys.modules['eqgen'] = None"


class Dask:
    """The scheduler has no eqgen. Workers have two threads, so that tasks run side by side in one process."""

    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        scheduler_file = directory / "scheduler.json"
        self.scheduler = self.start("scheduler", WITHOUT_EQGEN, "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_bytes().endswith(b"}"))
        self.address = json.loads(scheduler_file.read_bytes())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, program, setup_code, *arguments):
        code = f"import sys; {setup_code}; from distributed.cli.dask_{program} import main; main()"
        process = subprocess.Popen([sys.executable, "-c", code, *LOOPBACK, *arguments], cwd=self.directory)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count, setup_code="pass"):
        """Start `count` workers, and return their processes by address."""
        expected_count = len(self.client.nthreads()) + count
        options = [self.address, "--no-nanny", "--nthreads", "2", "--local-directory", self.directory]
        processes = {
            process.pid: process for process in [self.start("worker", setup_code, *options) for _ in range(count)]
        }
        self.client.wait_for_workers(expected_count, timeout=120)
        return {address: processes[pid] for address, pid in self.client.run(os.getpid).items() if pid in processes}

    def remove(self, workers):
        for process in workers.values():
            process.kill()
        wait_until(lambda: not workers.keys() & self.client.nthreads().keys())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(dask_backend, "_TIMEOUT_SECONDS", 1)


def test_a_cluster_finds_what_one_core_does_even_if_a_worker_dies(dask):
    d, f, noise = np.random.default_rng(0).uniform([100, 20, 0.9], [800, 80, 1.1], (40, 3)).T
    synthetic = pd.DataFrame({"d": d, "f": f, "V": d * f**0.5 * noise})
    workers, killed = dask.add_workers(2), []

    def stop_busy_worker(event):
        if event.stage == "equation":
            busy = next(address for address, tasks in dask.client.processing().items() if tasks)
            workers[busy].kill()
            killed.append(busy)

    options = {"effort": 0.03, "max_size": 12, "n_jobs": 1}
    remote_result = eqgen.fit(synthetic, "V", scheduler=dask.address, progress=stop_busy_worker, **options)
    local_result = eqgen.fit(synthetic, "V", **options)
    dask.remove(workers)
    assert len(killed) == 1
    assert remote_result.to_dict() == local_result.to_dict()
    pd.testing.assert_frame_equal(remote_result.predictions(), local_result.predictions(), check_exact=True)


def test_a_scheduler_without_workers_is_refused(dask, short_timeout):
    with pytest.raises(InputError, match="no workers"), cluster(dask.address):
        pass


def test_a_worker_without_eqgen_is_named(dask):
    workers = dask.add_workers(1, WITHOUT_EQGEN)
    with pytest.raises(InputError, match=f"{next(iter(workers))} cannot load"), cluster(dask.address):
        pass
    dask.remove(workers)


def test_a_worker_with_another_eqgen_does_no_work_even_if_it_joins_late(dask, tmp_path):
    other = shutil.copytree(Path(eqgen.__file__).parent, tmp_path / "eqgen", ignore=shutil.ignore_patterns("__pyc*"))
    (other / "novelty.py").write_text("NEW = True", encoding="ascii")
    early = dask.add_workers(1)
    with cluster(dask.address):
        assert list(RunContext().run_tasks([os.getpid])) == [process.pid for process in early.values()]
        dask.remove(early)
        late = dask.add_workers(1, f"sys.path.insert(0, {str(tmp_path)!r})")
        with pytest.raises(InputError, match="just joined has another eqgen"):
            list(RunContext().run_tasks([os.getpid]))
    with pytest.raises(InputError, match=f"{next(iter(late))} has another eqgen"), cluster(dask.address):
        pass
    dask.remove(late)


def test_an_address_where_nothing_listens_is_refused(short_timeout):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler"), cluster(f"127.0.0.1:{unused.getsockname()[1]}"):
            pass


def test_without_dask_the_extra_is_named(monkeypatch, dask):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"eqgen\[dask\]"), cluster(dask.address):
        pass

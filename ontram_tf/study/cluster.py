"""Fits on Dask. Workers read and write the shared folders; only names travel back."""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from ontram_tf.errors import FitError, InputError
from ontram_tf.process import configure_tensorflow, limit_threads
from ontram_tf.study.fit import Fit
from ontram_tf.study.fitting import Execute, Fitter, OnEpoch

try:
    import dask
    from distributed import (
        Client,
        Future,
        KilledWorker,
        Nanny,
        Scheduler,
        SpecCluster,
        as_completed,
    )
except ImportError:
    raise InputError("--workers and --scheduler need Dask. Install the extra `cluster`.") from None

# Dask's profiler and monitors serve its dashboard, and would take a seventh of two cores.
_UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def dask_executor(
    fitter: Fitter, workers: int | None, scheduler: str | None, threads: int | None
) -> Iterator[Execute]:
    with _join(scheduler) if scheduler else _start(workers or 1) as client:
        # A task, unlike scattered data, is computed again when its worker dies.
        shared = client.submit(_identity, fitter, pure=False)

        def execute(fits: list[Fit], _on_epoch: OnEpoch) -> Iterator[Fit]:
            futures: dict[str, Future] = {}
            for place, fit in enumerate(fits):
                after = [futures[parent.name] for parent in fit.parents if parent.name in futures]
                futures[fit.name] = client.submit(
                    _run, shared, fit, threads, after, pure=False, priority=-place
                )
            fit_of = dict(zip(futures.values(), fits, strict=True))
            for future in as_completed(fit_of, loop=client.loop):
                try:
                    future.result()
                except KilledWorker:
                    title = fit_of[future].title
                    raise FitError(f"{title}: its workers kept dying. Is memory short?") from None
                yield fit_of[future]

        yield execute


def worker_environments(count: int) -> list[dict[str, str]]:
    """One GPU for each worker, where there are any. Spare workers share them in turn."""
    gpus = _gpus()
    return [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {} for i in range(count)]


def _gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        done = subprocess.run(query, capture_output=True, text=True)
        listed = None if done.returncode else done.stdout
    return (listed or "").replace(",", " ").split()


def _join(scheduler: str) -> Client:
    try:
        return Client(scheduler, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from None


@contextmanager
def _start(count: int) -> Iterator[Client]:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    worker = local | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    workers = {
        number: {"cls": Nanny, "options": worker | {"env": environment}}
        for number, environment in enumerate(worker_environments(count))
    }
    scheduler = {"cls": Scheduler, "options": local | {"dashboard": False}}
    with (
        dask.config.set(_UNWATCHED),
        SpecCluster(workers, scheduler, silence_logs=logging.ERROR) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _identity(fitter: Fitter) -> Fitter:
    return fitter


def _run(fitter: Fitter, fit: Fit, threads: int | None, _after: list[None]) -> None:
    if not fitter.folder.is_dir():
        raise InputError(f"A worker cannot see {fitter.folder}. Use a shared file system.")
    configure_tensorflow()
    limit_threads(threads)
    fitter.run(fit)

"""Real worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from ontram_tf import workflow
from ontram_tf.study.cluster import worker_environments

pytestmark = pytest.mark.usefixtures("without_report")


def results(finished):
    names = ("predictions", "coefficients", "coefficients_by_member", "metrics", "members")
    return [finished.report.with_name(f"{name}.csv").read_text() for name in names]


def test_local_workers_give_the_serial_results(make_study, patients, tmp_path):
    study = make_study(patients[0].assign(age=lambda t: t["age"].mask(t.index % 9 == 0)))
    spread = workflow.run(study, tmp_path / "spread", workers=2)
    assert results(spread) == results(workflow.run(study, tmp_path / "serial"))


def test_a_worker_killed_midway_changes_no_result(make_study, patients, tmp_path):
    study, out = make_study(*patients, models=["POLR", "CIb-LSx"], members=2), tmp_path / "spread"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        address, victim = next(iter(client.run(os.getpid).items()))
        running = ThreadPoolExecutor().submit(
            workflow.run, study, out, scheduler=cluster.scheduler_address
        )
        while not (running.done() or list(out.glob("models/CIb_*.json"))):
            time.sleep(0.02)
        os.kill(victim, signal.SIGKILL)
        assert len(list(out.glob("models/CIb*.json"))) < 12
        spread = running.result()
        assert address not in client.nthreads()
    assert results(spread) == results(workflow.run(study, tmp_path / "serial"))


def test_each_worker_gets_one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in worker_environments(3)] == ["2", "5", "2"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert worker_environments(2) == [{}, {}]

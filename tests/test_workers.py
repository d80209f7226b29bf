"""Measuring on several devices, and on a real Dask cluster on 127.0.0.1."""

import os
import shutil
import signal
import socket
import socketserver
import threading

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from making import kdviz_command, make_photos, make_study, measured

import kdviz
from kdviz.measure import workers
from kdviz.study.store import Store


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """One study twice: untouched, and measured here on one thread, as the workers have."""
    fresh = make_study(tmp_path_factory.mktemp("workers") / "fresh")
    make_photos(fresh / "photos", ["one", "two", "three"])
    local, threads = shutil.copytree(fresh, fresh.with_name("local")), torch.get_num_threads()
    torch.set_num_threads(1)
    measured(local)
    torch.set_num_threads(threads)
    return fresh, kdviz.open_study(local)


def check(folder, local, *flags):
    ran = kdviz_command("measure", folder, "--allow-code", *flags)
    assert ran.code == 0 and "21 of 21" in ran.out, ran.err
    found = kdviz.open_study(folder)
    for name in local.networks:
        assert np.array_equal(found.maps(name), local.maps(name))
    ours, theirs = (
        [row["difference"] for row in one.findings()["differences"]] for one in (found, local)
    )
    assert ours == theirs


def test_two_devices_give_the_local_runs_results_and_score_the_controls(
    studies, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    folder = shutil.copytree(studies[0], tmp_path / "study")
    check(folder, studies[1], "--devices", "cpu, cpu", "--controls")
    assert [row["photos"] for row in kdviz.open_study(folder).findings()["controls"]] == [3] * 18


def test_a_cluster_gives_them_too_though_a_worker_is_killed(studies, tmp_path, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        killed, put = [], Store.put

        def put_and_kill(store, tables):
            busy = [w.name for w in list(cluster.scheduler.workers.values()) if w.processing]
            if tables.get("maps") and busy and not killed:
                killed.append(cluster.workers[busy[0]].pid)
                os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
            put(store, tables)

        monkeypatch.setattr(Store, "put", put_and_kill)
        folder = shutil.copytree(studies[0], tmp_path / "study")
        check(folder, studies[1], "--scheduler", cluster.scheduler_address, "--device", "cpu")
        assert killed


def test_another_kind_of_server_is_no_scheduler(study, monkeypatch):
    class Greeting(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    monkeypatch.setattr(workers, "CONNECT_WITHIN", 1)
    with socketserver.TCPServer(("127.0.0.1", 0), Greeting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ran = kdviz_command(
            "measure", study, "--scheduler", f"127.0.0.1:{server.server_address[1]}"
        )
        server.shutdown()
    assert ran.code == 1 and "No Dask scheduler answers" in ran.err


def test_mistakes(study, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_WITHIN", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for flags, words in {
            f"--scheduler 127.0.0.1:{silent.getsockname()[1]}": "No Dask scheduler answers",
            "--devices cpu,99": "no device 'cuda:99'",
            "--devices cpu --device cpu": "Choose one",
        }.items():
            ran = kdviz_command("measure", study, *flags.split())
            assert ran.code == 1 and words in ran.err

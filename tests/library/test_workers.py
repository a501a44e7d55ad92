"""A library's workers, as real processes and on a real Ray."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from archive import BOB, EVE, assert_whole, casts, command, film, id_of, listed, register

from mot_plugins import SetupError
from mot_plugins.library.workers import on_processes


def test_a_local_worker_is_killed_in_mid_video(folder, memory, tmp_path):
    film(folder, "fatal", [[BOB], [EVE]])
    (graves := tmp_path / "graves").mkdir()
    register(EVE, graves)
    assert command(folder, memory, "--workers", "2") == 0
    assert len(list(graves.iterdir())) == 1
    register()
    assert_whole(memory)
    assert casts(memory)["fatal"] == {id_of(BOB, memory), id_of(EVE, memory)}


def test_a_video_that_always_kills_its_worker_costs_no_other():
    def work(deadly):
        return os.kill(os.getpid(), signal.SIGKILL) if deadly else "done"

    with on_processes(work, 1) as submit:
        first, second = submit(True), submit(False)
        assert "died 3 times" in str(first.exception()) and second.result() == "done"


def test_workers_end_when_their_parent_is_killed():
    script = """if True:
        import os, time
        from mot_plugins.library.workers import on_processes
        with on_processes(lambda _: print(os.getpid(), flush=True) or time.sleep(60), 1) as submit:
            submit(None).result()
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    worker.wait(20)


@pytest.fixture
def cluster(need, monkeypatch):
    """A real Ray that talks to nothing but this machine's loopback. Gives its address."""
    if not (program := shutil.which("ray", path=Path(sys.executable).parent)):
        need("install the ray extra")
    home = Path(tempfile.mkdtemp(prefix="ray"))  # short, as it holds sockets
    # Without this file, Ray asks cloud providers' metadata services even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_TMPDIR", str(home))
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # for this cluster alone
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or its workers starve on a busy machine
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # 0 means loopback, on any system
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--head --block --node-ip-address=127.0.0.1 --port={port} --num-cpus=1 --num-gpus=0"
    flags += " --include-dashboard=false --disable-usage-stats --object-store-memory=80000000"
    log = home / "start.log"
    with log.open("w") as output:
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        head = subprocess.Popen(
            [program, "start", *flags.split()], stdout=output, stderr=output, env=environment
        )
    try:
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            assert head.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        processes = psutil.Process(head.pid).children(recursive=True)
        hosts = {each.laddr.ip for process in processes for each in process.net_connections()}
        assert hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        yield f"127.0.0.1:{port}"
    finally:
        head.terminate()
        head.wait(60)
        shutil.rmtree(home, ignore_errors=True)


def test_a_ray_worker_is_killed_in_mid_video(cluster, index, folder, memory, tmp_path):
    film(folder, "fatal", [[BOB], [EVE]])
    (folder / "broken.mp4").write_text("not a video")
    index(memory=tmp_path / "local.mem")
    (graves := tmp_path / "graves").mkdir()
    # In a new process: Ray reads its variables on import, and Ultralytics may have imported it.
    script = "import sys; from archive import *; register(EVE, Path(sys.argv[1]))\n"
    script += "sys.exit(command(*sys.argv[2:]))"
    arguments = [sys.executable, "-c", script, graves, folder, memory, "--ray", cluster]
    run = subprocess.run(
        arguments, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=300
    )
    errors = run.stderr
    assert run.returncode == 3, errors
    assert errors.count("left out") == 1 and "broken.mp4: cannot open it" in errors, errors
    assert len(list(graves.iterdir())) == 1
    assert listed(memory) == listed(tmp_path / "local.mem")

    # An address where nothing listens, and the word that would have Ray start a cluster.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{closed.getsockname()[1]}", "local":
            with pytest.raises(SetupError, match="cannot join"):
                index(ray=address)

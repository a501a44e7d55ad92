import shutil
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import pytest
from archive import OPTIONS, SERIES, film, register

import mot_plugins
from mot_plugins.library import indexing


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    for name, shots in SERIES.items():
        film(folder, name, shots)
    return folder


@pytest.fixture
def folder(series, tmp_path):
    register()
    return Path(shutil.copytree(series, tmp_path / "videos"))


@pytest.fixture
def memory(tmp_path):
    return tmp_path / "cast.mem"


@pytest.fixture
def index(folder, memory, monkeypatch):
    """Runs the workers' function in this process, which saves seconds each time."""

    @contextmanager
    def here(function, count):
        def submit(job):
            future = Future()
            future.set_result(function(job))
            return future

        yield submit

    monkeypatch.setattr(indexing, "on_processes", here)
    monkeypatch.setattr(indexing, "as_completed", list)
    return lambda folder=folder, memory=memory, **more: mot_plugins.index(
        folder, memory, **OPTIONS | more
    )

import os
from pathlib import Path

import pytest

os.environ["YOLO_OFFLINE"] = "1"
MODELS = ("face_detection*.onnx", "face_recognition*.onnx", "osnet*.pth", "yolov8n.pt")


def missing(reason):
    """Skip in a bare clone; fail where everything is meant to be supplied."""
    if os.environ.get("MOT_PLUGINS_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def need():
    """Call with a reason when something that a test needs is absent."""
    return missing


@pytest.fixture(scope="session")
def data():
    """The folder of evaluation data, which is not part of the project."""
    folder = os.environ.get("MOT_PLUGINS_DATA")
    if not folder or not Path(folder, "faces").is_dir():
        missing("set MOT_PLUGINS_DATA to the folder of evaluation data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def face_models():
    folder = os.environ.get("MOT_PLUGINS_MODELS")
    if not folder or not all(any(Path(folder).glob(name)) for name in MODELS):
        missing("set MOT_PLUGINS_MODELS to a folder that holds YuNet, SFace, OSNet and yolov8n.pt")
    return Path(folder).resolve()

"""ONNX Runtime sessions, on the device that was asked for."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from mot_plugins.core.errors import InputError, SetupError, require

NO_CUDA = (
    "ONNX Runtime cannot use CUDA: uninstall onnxruntime and install mot-plugins with its [gpu] "
    "extra, or choose the device cpu"
)


def onnx_runtime() -> ModuleType:
    return require("onnxruntime", "cpu] or [gpu")


def providers(device: torch.device) -> list[Any]:
    if device.type != "cuda":
        return ["CPUExecutionProvider"]
    # Shapes change from call to call, and by default every algorithm is timed anew for each.
    options = {"device_id": device.index or 0, "cudnn_conv_algo_search": "HEURISTIC"}
    return [("CUDAExecutionProvider", options), "CPUExecutionProvider"]


def check_provider(session: Any, device: torch.device) -> None:
    """ONNX Runtime falls back to the CPU with only a warning."""
    if device.type == "cuda" and "CUDAExecutionProvider" not in session.get_providers():
        raise SetupError(NO_CUDA)


def open_session(model: Path | bytes, device: torch.device, threads: int | None = None) -> Any:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads or torch.get_num_threads()
    # Idle threads that spin take the cores from decoding and from the other model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = runtime.InferenceSession(model, options, providers=providers(device))
    except Exception as error:  # the runtime's errors share no base class
        reason = " ".join(str(error).split())
        raise InputError(f"ONNX Runtime cannot load the model: {reason}") from error
    check_provider(session, device)
    return session


class Embedder:
    """Runs a one-thread session on a batch of images: whole on CUDA, else one image to a core."""

    def __init__(self, session: Any, device: torch.device) -> None:
        self._session, self._whole = session, device.type == "cuda"
        self._input = session.get_inputs()[0].name
        self._threads = torch.get_num_threads()

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        if self._whole or len(batch) == 1:
            return self._run(batch)
        # One image stays in a core's cache, and a batch does not.
        if self._threads == 1:
            return np.concatenate(list(map(self._run, batch[:, None])))
        with ThreadPoolExecutor(self._threads) as pool:
            return np.concatenate(list(pool.map(self._run, batch[:, None])))

    def _run(self, batch: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: batch})[0]

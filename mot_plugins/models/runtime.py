"""ONNX Runtime sessions, on the device that was asked for."""

from pathlib import Path
from types import ModuleType
from typing import Any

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

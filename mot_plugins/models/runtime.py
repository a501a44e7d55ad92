"""Devices and ONNX Runtime sessions. A device that was asked for is used, or it is an error."""

from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from mot_plugins.errors import InputError, SetupError, require

NO_CUDA = (
    "ONNX Runtime cannot use CUDA: uninstall onnxruntime and install mot-plugins with its [gpu] "
    "extra, or choose the device cpu"
)


def resolve_device(name: str | int | torch.device) -> torch.device:
    """Read `cpu`, `cuda`, `cuda:1` or, as Ultralytics does, a bare GPU number."""
    try:
        device = torch.device(f"cuda:{name}" if str(name).isdigit() else name)
    except RuntimeError as error:
        raise InputError(f"device must be cpu, cuda or a GPU's number, not {name!r}") from error
    if device.type not in ("cpu", "cuda") and not (
        device.type == "mps" and torch.mps.is_available()
    ):
        raise SetupError(f"the device '{device}' cannot be used: choose cpu or cuda")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(f"PyTorch finds no CUDA device '{device}': choose the device cpu")
    return device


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

"""A device that was asked for is used, or it is an error."""

import torch

from mot_plugins.core.errors import InputError, SetupError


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

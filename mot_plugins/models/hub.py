"""Where pretrained files come from: the user's folder first, then Hugging Face."""

import os
from dataclasses import dataclass
from pathlib import Path

from mot_plugins.core.errors import SetupError
from mot_plugins.core.files import digest


@dataclass(frozen=True)
class Published:
    """One file of a Hugging Face repository, pinned."""

    repository: str
    revision: str
    name: str
    sha256: str


YUNET = Published(
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = Published(
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
OSNET = Published(
    "kaiyangzhou/osnet",
    "a5c5cc037c24235cda3b21085b93ad77c9616224",
    "osnet_x0_25_msmt17_combineall_256x128_amsgrad_ep150_stp60_lr0.0015_b64_fb10_softmax"
    "_labelsmooth_flip_jitter.pth",
    "cf55163d78fc44c62c82f85ab62d39f10438679b5abe8c698ae08cfa84aa6e18",
)


def find(model: Published) -> Path | None:
    """The file, if it is on this machine already."""
    folder = os.environ.get("MOT_PLUGINS_MODELS")
    if folder and (path := Path(folder, model.name).expanduser()).is_file():
        return path
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(model.repository, model.name, revision=model.revision)
    return _verified(Path(cached), model) if isinstance(cached, str) else None


def fetch(model: Published) -> Path:
    if path := find(model):
        return path
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(model.repository, model.name, revision=model.revision))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        folder = os.environ.get("MOT_PLUGINS_MODELS")
        raise SetupError(
            f"cannot download {model.name} ({type(error).__name__}): get it from "
            f"huggingface.co/{model.repository} and set MOT_PLUGINS_MODELS to its folder"
            + (f"; it is not in {folder}, which that names now" if folder else "")
        ) from error
    return _verified(path, model)


def _verified(path: Path, model: Published) -> Path:
    if digest(path) != model.sha256:
        raise SetupError(f"{path} has the wrong checksum: delete it to download it again")
    return path

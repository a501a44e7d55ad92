"""Every re-identification backend under `renn`, with default settings, on faces and on people."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionPredictor

from benchmarks import scenes
from benchmarks.common import data_folder, print_table
from benchmarks.peers import peer
from mot_plugins import Detections, Tracker, register_backend
from mot_plugins.core.boxes import centres
from mot_plugins.core.settings import ULTRALYTICS_TRACKERS
from mot_plugins.models import hub

TIMM = "timm:resnet18.a1_in1k"


class Nothing:
    """Describes nobody, which leaves the base tracker alone."""

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        return np.zeros((len(detections), 1))


class UntrainedDetector:
    """What `detector` gets from an untrained YOLO26n, at the finest level's cell under each box."""

    def __init__(self) -> None:
        self._model = YOLO("yolo26n.yaml").model.eval()
        self._maps: list[torch.Tensor] = []
        self._model.model[-1].register_forward_pre_hook(self._keep)

    def _keep(self, module: torch.nn.Module, inputs: tuple[list[torch.Tensor]]) -> None:
        self._maps = list(inputs[0])

    @torch.inference_mode()
    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        self._model(
            torch.from_numpy(cv2.dnn.blobFromImage(frame, 1 / 255, (320, 192), swapRB=True))
        )
        cells = (centres(detections.boxes) / frame.shape[1::-1]).clip(0, 0.999) * (40, 24)
        anchors = torch.from_numpy(cells.astype(int) @ (1, 40))
        return DetectionPredictor.get_obj_feats(self._maps, [anchors])[0].numpy()


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.manual_seed(0)
    register_backend("nothing", Nothing())
    register_backend("untrained", UntrainedDetector())
    with tempfile.TemporaryDirectory() as folder:
        YOLO("yolo26n-cls.yaml").save(checkpoint := Path(folder, "untrained-cls.pt"))
        general = {
            "none: the base tracker alone": "nothing",
            "odl": "odl",
            TIMM: TIMM,
            "ultralytics, untrained YOLO26n-cls": f"ultralytics:{checkpoint}",
            "detector, untrained YOLO26n": "untrained",
        }
        people(general)
        sface = hub.fetch(hub.SFACE)
        faces(
            general
            | {
                "onnx, SFace on unaligned boxes": f"onnx:{sface}?mean=0&std=1",
                "insightface, running SFace": f"insightface:{sface}",
                "sface": "sface",
            }
        )


def faces(backends: dict[str, str]) -> None:
    rows = {name: {"backend": name} for name in backends}
    for title, names in scenes.FACE_SETS.items():
        runs = [
            scenes.faces(data_folder() / "faces" / name).compare(
                {name: Tracker(reid=spec) for name, spec in backends.items()}
            )
            for name in names
        ]
        for name, row in rows.items():
            row[title] = scenes.CELL.format(**scenes.pooled([run[name] for run in runs]))
    print_table("Faces: IDF1, purity (finished ids)", list(rows.values()))


def people(backends: dict[str, str]) -> None:
    crowd = data_folder() / "crowd"
    rows: dict[str, dict[str, str]] = {}
    for title, scene in {
        "PETS09, 10 people": scenes.pedestrians(crowd / "PETS09-S2L1", "gt_people.txt"),
        "interleaved, 28 people": scenes.interleaved(crowd),
    }.items():
        trackers = {name: peer(name) for name in ULTRALYTICS_TRACKERS}
        trackers |= {f"renn, {name}": Tracker(reid=spec) for name, spec in backends.items()}
        for name, scores in scene.compare(trackers).items():
            rows.setdefault(name, {"tracker": name})[title] = scenes.CELL.format(**scores)
    print_table("Pedestrians: IDF1, purity (finished ids)", list(rows.values()))


if __name__ == "__main__":
    main()

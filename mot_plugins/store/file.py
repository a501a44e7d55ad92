"""The memory file: a NumPy archive with no pickle in it. docs/memory.md describes the format."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import torch

from mot_plugins.core.classes import Names, has_faces, is_person
from mot_plugins.core.errors import InputError
from mot_plugins.identity.gallery import Gallery, Identity
from mot_plugins.reid.backend import Learned
from mot_plugins.reid.describer import Cue, Describer
from mot_plugins.reid.faces import FaceBackend
from mot_plugins.renn.memory import ROW
from mot_plugins.store.migration import Arrays, from_version_1

FORMAT, VERSION = "mot-plugins memory", 2


class VideoFile(NamedTuple):
    folder: str  # the one that it was indexed under
    stamp: str  # changes whenever the file may have
    key: str  # a hash of its content, which names its result

    @property
    def size(self) -> int:
        return int(self.stamp.split()[0])


@dataclass
class Contents:
    gallery: Gallery = field(default_factory=Gallery)
    # By what makes a backend's embeddings comparable: the backend as the user named it,
    backends: dict[str, str] = field(default_factory=dict)
    learned: dict[str, Arrays] = field(default_factory=dict)  # and its own arrays
    library: bool = False  # nobody is evicted from a library
    files: dict[str, VideoFile] = field(default_factory=dict)  # a library's, by absolute path
    linked: dict[str, dict[int, int]] = field(default_factory=dict)  # by key: its ids to ours

    def make_library(self) -> None:
        self.library, self.gallery.capacity = True, None

    def fits(self, backends: dict[str, str]) -> bool:
        """Whether some backends are these, or these and more, or some of these."""
        return self.backends.keys() <= backends.keys() or backends.keys() <= self.backends.keys()

    def reid_for(self, reid: str | list[str], names: Names | None) -> str | list[str]:
        """`auto` goes on with `odl` for people who are known by nothing else."""
        people = [is_person(each.label) for each in self.gallery.identities.values()] or [True]
        by_colour = reid == "auto" and list(self.backends) == ["odl"] and any(people)
        return "odl" if by_colour and not has_faces(names) else reid

    def photo_describer(self, reid: str | None = None) -> Describer:
        """For photographs: by the face if this memory knows faces, and never by clothes then."""
        cues = self.gallery.cues
        faces = [spec for name, spec in self.backends.items() if cues[name].is_face]
        specs = faces or list(self.backends.values()) or ["sface"]
        # Binding moves a memory to its describer's device.
        device = next((x.vectors.device for x in self.gallery.memories()), torch.device("cpu"))
        return Describer(specs if reid in (None, "auto") else [str(reid)], None, device)

    def bind(self, describer: Describer, label: object) -> None:
        """Make these the backends of this memory, or refuse if it was made with others."""
        backends = {model.name: model.spec for model in describer.models}
        # A library links and finds by faces alone, so it cannot begin on them late.
        faces = {model.name for model in describer.models if isinstance(model.backend, FaceBackend)}
        if not self.fits(backends) or (
            self.library and self.backends and faces - self.backends.keys()
        ):
            ours = ", ".join(self.backends.values())
            other = "other weights or options of " * (ours == describer.spec)
            raise InputError(
                f"{label} was made with {other}reid: {ours}, and its embeddings cannot "
                f"be compared with those of {describer.spec}: use that backend, or another file"
            )
        for model in describer.models:
            if isinstance(model.backend, Learned):
                if self.learned.get(model.name):
                    model.backend.restore(self.learned[model.name])
                self.learned[model.name] = model.backend.state()
            for cue in model.cues:
                memory = self.gallery.add_cue(cue)
                memory.move_to(describer.device)
                model.width = memory.vectors.shape[1]
        self.backends |= backends


def encode(contents: Contents, next_id: int) -> bytes:
    """`next_id` may lie ahead of the gallery's, to cover ids given before the next save."""
    gallery, cues = contents.gallery, []
    arrays: Arrays = {}
    for number, (name, cue) in enumerate(gallery.cues.items()):
        calibration = cue.calibration
        cues.append(
            {
                "name": name,
                "role": cue.role,
                "reid": contents.backends.get(name),
                "clock": cue.memory.clock,
                "prior": (calibration.prior, calibration.prior_spread),
                "impostors": [[*ids, distance] for ids, distance in calibration.impostors.items()],
                "repeats": list(calibration.repeats),
                "others": list(calibration.others),
            }
        )
        own = {"embeddings": cue.memory.vectors.cpu().numpy(), "rows": cue.memory.rows}
        own |= {f"backend.{key}": each for key, each in contents.learned.get(name, {}).items()}
        arrays |= {f"{number}.{key}": each for key, each in own.items()}
    known = {id: each for id, each in gallery.identities.items() if gallery.is_known(id)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "cues": cues,
        "library": contents.library,
        "files": contents.files,
        "linked": {key: list(ids.items()) for key, ids in contents.linked.items()},
        "next_id": next_id,
        "next_source": gallery.next_source,
        "capacity": gallery.capacity,
        "identities": [
            {
                "id": id,
                "class": each.kind,
                "class_name": each.label,
                "name": each.name,
                "seen": each.seen,
                "apart": sorted(each.apart & known.keys()),
                "parted": sorted(each.parted),
                "joined": list(each.joined.items()),
                "indexed": each.indexed,
            }
            for id, each in known.items()
        ],
        "merges": list(gallery.merges.items()),
    }
    return pack(header, arrays)


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        try:
            return decode(file, path)
        except InputError:
            raise
        except Exception as error:  # damage can surface as nearly any error of the two libraries
            raise InputError(
                f"{path} is damaged or is not a memory file ({error}); it was left as it is: "
                "restore it from a backup, or name another file"
            ) from error


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(buffer, header=text, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(file: IO[bytes], path: Path, format: str, version: int) -> tuple[Any, Arrays]:
    """The header and the arrays that `pack` was given. `path` is for messages."""
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        # NumPy stops reading at an array's end, which may be before its checksum is due.
        if archive.zip and archive.zip.testzip():
            raise zipfile.BadZipFile("a checksum is wrong")
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if header["format"] != format:
        raise ValueError("another format")
    if header["version"] not in range(1, version + 1):
        raise InputError(f"{path} is of format version {header['version']}: upgrade mot-plugins")
    return header, arrays


def decode(file: IO[bytes], path: Path) -> Contents:
    header, arrays = unpack(file, path, FORMAT, VERSION)
    if header["version"] == 1:
        header, arrays = from_version_1(header, arrays)
    gallery = Gallery(header["capacity"])
    contents = Contents(gallery, library=header["library"])
    contents.files = {name: VideoFile(*each) for name, each in header["files"].items()}
    contents.linked = {key: dict(ids) for key, ids in header["linked"].items()}
    gallery.next_id, gallery.next_source = header["next_id"], header["next_source"]
    gallery.merges = dict(header["merges"])
    for each in header["identities"]:
        gallery.identities[each["id"]] = Identity(
            each["class"],
            each["class_name"],
            each["name"],
            each["seen"],
            apart=set(each["apart"]),
            parted=set(each["parted"]),
            joined=dict(each["joined"]),
            indexed=each["indexed"],
        )
    for number, cue in enumerate(header["cues"]):
        name, prefix = cue["name"], f"{number}.backend."
        memory = gallery.add_cue(Cue(name, cue["role"], *cue["prior"]))
        embeddings, rows = arrays[f"{number}.embeddings"], arrays[f"{number}.rows"]
        if rows.dtype != ROW or len(rows) != len(embeddings):
            raise ValueError("its arrays disagree")
        memory.clock = cue["clock"]
        memory.extend(embeddings, rows)
        calibration = gallery.cues[name].calibration
        for one, other, distance in cue["impostors"]:
            calibration.add_impostors(one, other, distance)
        calibration.repeats.extend(cue["repeats"])
        calibration.others.extend(cue["others"])
        if cue["reid"]:
            contents.backends[name] = cue["reid"]
            own = {
                key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)
            }
            contents.learned[name] = own
    strays = any(memory.counts.keys() - gallery.identities.keys() for memory in gallery.memories())
    if strays or any(younger <= older for younger, older in gallery.merges.items()):
        raise ValueError("its ids disagree")
    return contents

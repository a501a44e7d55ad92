"""The memory file: a NumPy archive with no pickle in it. docs/memory.md describes the format."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mot_plugins.core.errors import InputError
from mot_plugins.identity.gallery import Gallery, Identity
from mot_plugins.renn.memory import ROW

FORMAT, VERSION = "mot-plugins memory", 1

Arrays = dict[str, np.ndarray]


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
    reid: str | None = None  # the backend as the user named it
    fingerprint: str | None = None  # the same, but for what makes descriptors comparable
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # the backend's own arrays
    library: bool = False  # nobody is evicted from a library
    files: dict[str, VideoFile] = field(default_factory=dict)  # a library's, by absolute path
    linked: dict[str, dict[int, int]] = field(default_factory=dict)  # by key: its ids to ours

    def make_library(self) -> None:
        self.library, self.gallery.memory.capacity = True, None


def encode(contents: Contents, next_id: int) -> bytes:
    """`next_id` may lie ahead of the gallery's, to cover ids given before the next save."""
    gallery, calibration = contents.gallery, contents.gallery.calibration
    known = {id: each for id, each in gallery.identities.items() if gallery.is_known(id)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "reid": contents.reid,
        "fingerprint": contents.fingerprint,
        "library": contents.library,
        "files": contents.files,
        "linked": {key: list(ids.items()) for key, ids in contents.linked.items()},
        "next_id": next_id,
        "next_source": gallery.next_source,
        "clock": gallery.memory.clock,
        "capacity": gallery.memory.capacity,
        "identities": [
            {
                "id": id,
                "class": each.kind,
                "name": each.name,
                "seen": each.seen,
                "apart": sorted(each.apart & known.keys()),
                "joined": list(each.joined.items()),
                "indexed": each.indexed,
            }
            for id, each in known.items()
        ],
        "merges": list(gallery.merges.items()),
        "strangers": [[*tracks, *sample] for tracks, sample in calibration.strangers.items()],
        "repeats": list(calibration.repeats),
        "others": list(calibration.others),
    }
    arrays = {"descriptors": gallery.memory.vectors.cpu().numpy(), "rows": gallery.memory.rows}
    return pack(header, arrays | {f"backend.{key}": each for key, each in contents.learned.items()})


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
    gallery = Gallery(header["capacity"])
    gallery.next_id, gallery.next_source = header["next_id"], header["next_source"]
    gallery.merges = dict(header["merges"])
    for each in header["identities"]:
        gallery.identities[each["id"]] = Identity(
            each["class"],
            each["name"],
            each["seen"],
            set(each["apart"]),
            dict(each["joined"]),
            each["indexed"],
        )
    for track, other_track, id, other_id, distance in header["strangers"]:
        gallery.calibration.add_strangers((track, other_track), (id, other_id), distance)
    gallery.calibration.repeats.extend(header["repeats"])
    gallery.calibration.others.extend(header["others"])
    descriptors, rows = arrays.pop("descriptors"), arrays.pop("rows")
    if rows.dtype != ROW or len(rows) != len(descriptors):
        raise ValueError("its arrays disagree")
    gallery.memory.clock = header["clock"]
    gallery.memory.extend(descriptors, rows)
    if gallery.memory.counts.keys() - gallery.identities.keys() or any(
        younger <= older for younger, older in gallery.merges.items()
    ):
        raise ValueError("its ids disagree")
    learned = {key.removeprefix("backend."): array for key, array in arrays.items()}
    contents = Contents(gallery, header["reid"], header["fingerprint"], learned, header["library"])
    contents.files = {name: VideoFile(*each) for name, each in header["files"].items()}
    contents.linked = {key: dict(ids) for key, ids in header["linked"].items()}
    return contents

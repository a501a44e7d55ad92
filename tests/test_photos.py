"""Photographs as people take them: full-length, huge, sideways, or with an orientation tag."""

import cv2
import numpy as np
import pytest
import torch
from clips import portrait
from PIL import ExifTags, Image

from mot_plugins import InputError, People, reid
from mot_plugins.core.boxes import centres
from mot_plugins.reid.photos import upright_face


@pytest.fixture(scope="module")
def sface(face_models):
    return reid.create("sface", torch.device("cpu"))


@pytest.fixture(scope="module")
def embed(sface):
    def embed(image):
        [vector] = sface.describe(*upright_face(sface.detector, image, "it"))
        return vector / np.linalg.norm(vector)

    return embed


@pytest.fixture(scope="module")
def albums(data):
    return [sorted(folder.iterdir()) for folder in sorted((data / "people").iterdir())[:3]]


@pytest.fixture(scope="module")
def close_ups(albums):
    """Each has a face about 120 pixels tall."""
    return [cv2.imread(str(album[0])) for album in albums]


def placed(close_up, zoom, width, height):
    """Near the top of a larger picture."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    small = cv2.resize(close_up, None, fx=zoom, fy=zoom, interpolation=method)
    picture = cv2.resize(portrait()[500:], (width, height))
    picture[101 : 101 + len(small), 333 : 333 + len(small)] = small
    return picture


@pytest.mark.parametrize(
    ("zoom", "width", "height"), [(0.83, 1500, 2000), (0.4, 1500, 2000), (0.83, 4000, 3000)]
)
def test_a_full_length_photograph_equals_the_close_crop(embed, close_ups, zoom, width, height):
    for close_up in close_ups:
        assert embed(placed(close_up, zoom, width, height)) @ embed(close_up) > 0.92


def test_the_grain_of_a_huge_face_is_averaged_away(embed, close_ups):
    huge = placed(close_ups[0], 8, 2400, 2400)
    grain = np.random.default_rng(0).integers(-60, 61, huge.shape, np.int16)
    assert embed((huge + grain).clip(0, 255).astype(np.uint8)) @ embed(close_ups[0]) > 0.92


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_photograph_is_turned_upright(sface, embed, close_ups, turns):
    for close_up in close_ups:
        picture = placed(close_up, 0.7, 600, 900)
        image, face = upright_face(sface.detector, np.rot90(picture, turns), "it")
        assert np.array_equal(image, picture)
        assert centres(face.boxes) == pytest.approx(np.array([[333, 101]]) + 87, abs=12)
        assert embed(np.rot90(close_up, turns)) @ embed(close_up) > 0.95


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_poor_face_that_is_not_upright_is_never_taken_as_it_lies(sface, close_ups, turns):
    for close_up in close_ups:
        for blur in (3, 5, 7, 9):
            picture = cv2.GaussianBlur(close_up, None, blur)
            try:
                image, _ = upright_face(sface.detector, np.rot90(picture, turns), "it")
            except InputError:
                continue
            assert np.allclose(cv2.resize(image, picture.shape[:2]), picture, atol=30)


@pytest.mark.parametrize("turns", [0, 1])
def test_two_faces_are_refused_unless_one_stands_out(embed, close_ups, turns):
    first, second = close_ups[:2]
    with pytest.raises(InputError, match="it shows 2 faces"):
        embed(np.rot90(np.hstack([first, second]), turns))
    picture = placed(second, 0.5, 600, 400)
    picture[:250, :250] = first
    assert embed(np.rot90(picture, turns)) @ embed(first) > 0.92


def test_a_small_face_just_behind_lends_no_landmarks(embed, data):
    album = sorted((data / "people" / "Jeremy_Greenstock").iterdir())
    crowded, alone = (embed(cv2.imread(str(path))) for path in album[:2])
    assert crowded @ alone > 0.6


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2), (300, 400)])
def test_a_picture_of_nobody_is_refused(embed, shape):
    with pytest.raises(InputError, match="no face was found in it"):
        embed(cv2.resize(portrait()[500:], shape))


@pytest.mark.parametrize(
    ("suffix", "mode", "tag"),
    [
        (".jpg", "RGB", 6),
        (".jpg", "CMYK", 3),
        (".png", "RGBA", 8),
        (".webp", "RGB", 6),
        (".tif", "L", 6),
    ],
)
def test_a_file_is_known_whatever_its_format_and_tag(
    face_models, albums, tmp_path, suffix, mode, tag
):
    """The tag is right in one file and left out of the other."""
    people = People(tmp_path / "cast.mem")
    people.enroll("Ann", albums[0][:2])
    stored = Image.open(albums[0][0]).convert(mode).rotate({6: 90, 3: 180, 8: 270}[tag])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    stored.save(tagged := tmp_path / f"tagged{suffix}", exif=exif)
    stored.save(bare := tmp_path / f"bare{suffix}")
    for path in (tagged, bare):
        with pytest.raises(InputError, match="shows Ann"):
            people.enroll("Bob", [path])

"""Every example in the README and the manual runs, and every link and setting is in place."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest
import yaml
from clips import encode, portrait

from mot_plugins.cli.main import main
from mot_plugins.core.settings import KINDS, shipped

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Python blocks, YAML files, and our own commands. Installing is checked by .ci/run."""
    found = []
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if kind == "sh":
            lines = re.findall(r"(?:^|&& )mot-plugins (.*)", text, re.M)
            found += [(kind, line) for line in lines]
        elif kind in ("python", "yaml"):
            found.append((kind, text))
    return found


@pytest.fixture
def folder(face_models, tmp_path, monkeypatch):
    """Holds the files that the examples name. Two men appear; then one returns after a cut."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(face_models / "yolov8n.pt", tmp_path)
    both = cv2.resize(portrait(), (640, 360))
    one = cv2.resize(portrait()[:360, 640:], (640, 360))
    encode(tmp_path / "episode.mp4", [both] * 6 + [one] * 6)
    cv2.imwrite("ann.jpg", portrait()[:400, 800:1200])
    boxes = {(1, "458,50,68,87"): range(1, 7), (2, "272,133,58,79"): range(1, 7)}
    boxes[1, "276,100,136,174"] = range(7, 13)
    rows = [(n, id, box) for (id, box), frames in boxes.items() for n in frames]
    Path("gt.txt").write_text("".join(f"{n},{id},{box},1\n" for n, id, box in rows))
    Path("det.txt").write_text("".join(f"{n},-1,{box},0.9\n" for n, _, box in rows))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run(page, folder):
    scope = {}
    for kind, text in examples(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), scope)
        elif kind == "yaml":  # its first line names the file
            Path(text.split()[1]).write_text(text)
        else:
            assert main(shlex.split(text, comments=True)) == 0, text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", KINDS)
def test_every_setting_is_listed_with_its_default(name):
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    section = page.split(f"## `{name}`\n")[1].split("\n## ")[0]
    listed = {
        key: yaml.safe_load(value)
        for key, value in re.findall(r"^\| `(\w+)` \| `(.*?)`", section, re.M)
    }
    assert {"tracker_type": name} | listed == yaml.safe_load(shipped(name).read_text())

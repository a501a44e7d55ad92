"""appearances.csv, and report.html in a real browser."""

import csv
import shutil

import cv2
import numpy as np
import pytest

from mot_plugins.cli.main import main
from mot_plugins.core.table import Table
from mot_plugins.evaluation.table import write_table
from mot_plugins.report.appearances import Video, write_appearances
from mot_plugins.report.page import write_report
from mot_plugins.video.writer import Writer

NAMES = {1: "<b>Ann", 2: "=1+1", 3: "</script><script>document.title='ran'</script>Zoë"}
JPEG = cv2.imencode(".jpg", np.full((48, 40, 3), 128, np.uint8))[1].tobytes()
TIMES = np.arange(100) / 10


def table(frames_of):
    frames = np.array([frame for own in frames_of.values() for frame in own], int)
    ids = np.array([identity for identity, own in frames_of.items() for _ in own], int)
    return Table(frames, ids, np.tile([8.0, 8, 24, 24], (len(ids), 1)), np.ones(len(ids)))


def listed(tmp_path, *videos, name=NAMES.get):
    write_appearances(tmp_path / "appearances.csv", iter(videos), name)
    with (tmp_path / "appearances.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def spans(rows):
    return [(float(row["start"]), float(row["end"])) for row in rows]


def test_times_are_the_videos_own(tmp_path):
    times = np.array([0, 0.04, 0.08, 2.0, 2.5, 6.0, 6.04, 6.08])
    rows = listed(tmp_path, Video("a", table({7: [2, 3, 4], 8: [6]}), times))
    assert spans(rows) == [(0.04, 2.5), (6.0, 6.04)]
    assert [row["person"] for row in rows] == ["7", "8"]


def test_a_blink_is_bridged_but_not_over_a_cut(tmp_path):
    seen = table({7: [1, 2, 5, 6, 9, 10, 11, 30, 100]})
    rows = listed(tmp_path, Video("a", seen, TIMES, cuts=[8, 11]))
    assert spans(rows) == [(0, 0.6), (0.8, 1.1), (2.9, 3.0), (9.9, 10.0)]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("Ann;=1+1", "Ann;'=1+1"),
        ('Zoë "Z", <b>Jr', 'Zoë "Z", <b>Jr'),
    ],
)
def test_names_stay_text_in_the_csv(tmp_path, name, cell):
    [row] = listed(tmp_path, Video(name, table({1: [1]}), TIMES), name=lambda _: name)
    assert (row["person"], row["video"], row["id"]) == (cell, cell, "1")


@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        need("put chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask for nothing but files."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "épisode #1 100%.mp4"
    with Writer(path, rate=10) as writer:
        for shade in range(100):
            writer.write(np.full((48, 64, 3), 2 * shade, np.uint8))
    return path


def click(lane, share):
    track = lane.locator(".track")
    track.click(position={"x": track.bounding_box()["width"] * share, "y": 12})


def shown_time(page):
    # Polled from here, since the page's policy rightly forbids the eval that Playwright would use.
    player = page.locator("#player")
    for _ in range(200):
        if player.evaluate("video => video.readyState >= 2 && !video.seeking"):
            return player.evaluate("video => video.currentTime")
        page.wait_for_timeout(100)
    pytest.fail("the video did not load")


def test_three_people(visit, clip, tmp_path):
    seen = table({1: range(1, 61), 2: [*range(21, 31), *range(71, 91)], 3: range(91, 101)})
    video = Video("a", seen, TIMES, [21, 71], {1: [JPEG] * 5, 2: [JPEG]}, clip)
    write_report(tmp_path / "report.html", "<i>Pilot", [video], NAMES.get, notice="<u>Partial")
    page = visit(tmp_path / "report.html")
    assert page.title() == page.inner_text("h1") == "<i>Pilot"
    assert page.inner_text("#notice") == "<u>Partial"
    assert page.inner_text("#summary") == "3 people · 10 s · 2 cuts"
    assert page.locator(".card b").all_text_contents() == list(NAMES.values())
    assert "3.0 s on screen2 appearances" in page.locator(".card").nth(1).text_content()
    assert page.eval_on_selector_all(".card img", "all => all.map(i => i.naturalWidth)") == [40] * 4
    assert page.locator(".cuts").first.get_attribute("d") == "M2 0v1M7 0v1"

    click(page.locator(".lane").nth(1), 0.45)
    assert shown_time(page) == pytest.approx(4.5, abs=0.05)
    for start in (7, 2):  # a card goes to the next appearance, and then round again
        page.locator(".card").nth(1).click()
        assert shown_time(page) == pytest.approx(start, abs=0.01)
    page.fill("#search", "zoe")
    assert page.locator(".card:visible").count() == page.locator(".bar").count() == 1


def test_three_hundred_people_leave_the_video_in_view(visit, clip, tmp_path):
    seen = table({identity: [1 + identity % 100] for identity in range(1, 301)})
    video = Video("a", seen, TIMES, (), dict.fromkeys(range(1, 301), (JPEG,)), clip)
    write_report(tmp_path / "report.html", "Crowd", [video])
    page = visit(tmp_path / "report.html")
    assert page.locator(".card").count() == page.locator(".bar").count() == 300
    click(page.locator(".lane").last, 0.8)
    assert shown_time(page) == pytest.approx(8, abs=0.05)
    assert page.locator("#player").bounding_box()["y"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_library_shows_where_a_person_appears(visit, clip, tmp_path):
    casts = {"one.mp4": {1: [1], 2: [5]}, "<b>two.mp4": {1: [1]}, "three.mp4": {2: range(31, 61)}}
    files = [tmp_path / "gone.mp4", None, clip]
    videos = [
        Video(name, table(cast), TIMES, file=file)
        for (name, cast), file in zip(casts.items(), files, strict=True)
    ]
    assert [row["video"] for row in listed(tmp_path, *videos)] == ["one.mp4", *casts]
    write_report(tmp_path / "report.html", "Series", iter(videos))
    page = visit(tmp_path / "report.html")
    page.locator("#unplayable", has_text="gone.mp4").wait_for()
    page.locator(".card", has_text="Person 2").click()
    assert page.inner_text("#subject") == "Person 2, in 2 videos"
    assert page.locator(".label span").all_text_contents() == ["one.mp4", "three.mp4"]
    click(page.locator(".lane").last, 0.5)
    assert shown_time(page) == pytest.approx(5, abs=0.05)
    page.select_option("#videos", label="<b>two.mp4")
    assert page.locator(".label span").all_text_contents() == ["Person 1"]
    assert page.locator("#player").is_hidden()


def test_only_people_are_called_and_counted_as_people(visit, tmp_path):
    classes = {1: "car", 4: "face", 5: "Person", 6: "car", 7: "<b>=van"}
    video = Video("a", table({n: [n] for n in (1, 4, 5, 6, 7, 8)}), TIMES, classes=classes)
    write_report(tmp_path / "report.html", "a", [video], {1: "Herbie"}.get)
    page = visit(tmp_path / "report.html")
    assert page.inner_text("#summary").startswith("3 people · 2 car ids · 1 <b>=van id ·")
    labels = {"Herbie", "Person 4", "Person 5", "Car 6", "<b>=van 7", "Person 8"}
    assert set(page.locator(".card b").all_text_contents()) == labels
    page.fill("#search", "car")
    assert page.locator(".card:visible", has_text="car").count() == 2
    assert page.locator(".card:visible").count() == 2


def test_nobody(visit, tmp_path):
    write_report(tmp_path / "report.html", "Empty", [Video("a", table({}), TIMES)])
    assert "Nobody" in visit(tmp_path / "report.html").inner_text("#legend")


def test_eval_shows_each_switch(visit, clip, tmp_path):
    write_table(tmp_path / "gt.txt", table({1: [*range(1, 41), *range(61, 101)]}))
    write_table(tmp_path / "t.txt", table({5: range(1, 21), 6: range(31, 41), 7: range(61, 101)}))
    files = [str(tmp_path / name) for name in ("gt.txt", "t.txt", "page.html")]
    assert main(["eval", *files[:2], "--report", files[2], "--video", str(clip)]) == 0
    page = visit(tmp_path / "page.html")
    assert page.locator("#switches td").all_text_contents() == [
        *("31", "1", "5 → 6", ""),
        *("61", "1", "6 → 7", "after an absence"),
    ]
    assert page.locator("#identities title").all_text_contents() == [
        "Id 5, frames 1 to 20",
        "Missed, frames 21 to 30",
        "Id 6, frames 31 to 40",
        "Id 7, frames 61 to 100",
    ]
    curve = dict(page.evaluate("data.evaluation.curve.points"))
    assert (curve[20], curve[40], curve[100]) == (100, 72.5, 85)
    assert "MOTA85.0" in page.locator("#figures").text_content()
    page.locator("#switches button").last.click()
    assert shown_time(page) == pytest.approx(6, abs=0.01)


def test_only_the_brief_weak_and_unnamed_are_set_aside(visit, tmp_path):
    seen = table({1: [1], 7: range(1, 30), 8: [4, 5], 9: [4, 5]})
    seen.scores[seen.ids != 9] = 0.5
    write_report(tmp_path / "report.html", "a", [Video("a", seen, TIMES)], NAMES.get)
    page = visit(tmp_path / "report.html")
    assert page.inner_text("#summary").startswith("3 people · 1 doubtful id set aside")
    shown = page.locator(".card:visible b").all_text_contents()
    assert shown == ["Person 7", "Person 9", NAMES[1]]
    assert page.locator(".bar").count() == 3
    page.check("#doubtful")
    assert page.locator(".card:visible").count() == page.locator(".bar").count() == 4

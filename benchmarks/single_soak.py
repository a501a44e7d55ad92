"""ObjectTracker's time and memory over a long video: one sequence, played to and fro.

python -m benchmarks.single_soak --frames 30000
"""

import argparse
import time
from itertools import cycle, islice

import psutil

from benchmarks.common import print_table
from benchmarks.single import Clip, one_thread
from mot_plugins import ObjectTracker


def main() -> None:
    parser = argparse.ArgumentParser(description="ObjectTracker over a long video")
    parser.add_argument("--frames", type=int, default=30_000)
    tenth = parser.parse_args().frames // 10
    one_thread()
    clip, tracker = Clip.load("FaceOcc2"), ObjectTracker()
    tracker.init(clip.frames[0], clip.box)
    frames = cycle([*clip.frames, *clip.frames[::-1]])
    rows = []
    for part in range(1, 11):
        start = time.process_time()
        found = sum(tracker.update(frame)[0] for frame in islice(frames, tenth))
        rows.append(
            {
                "tenth": part,
                "ms a frame": f"{1000 * (time.process_time() - start) / tenth:.2f}",
                "resident MB": f"{psutil.Process().memory_info().rss / 1e6:.0f}",
                "frames found": f"{found / tenth:.0%}",
            }
        )
    print_table(f"{10 * tenth:,} frames", rows)


if __name__ == "__main__":
    main()

"""`mot-plugins find`: the videos and times at which the person in a photograph appears."""

import argparse
from itertools import groupby
from typing import Any

from mot_plugins.cli.running import counted
from mot_plugins.core.classes import is_person, title
from mot_plugins.core.startup import quick_imports


def add_command(commands: Any) -> None:
    parser = commands.add_parser("find", help="list where in a library a photograph's person is")
    parser.add_argument("photo", metavar="PHOTO", help="a picture of one person, or their name")
    parser.add_argument("--memory", required=True, metavar="FILE", help="as given to `index`")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    with quick_imports():
        from mot_plugins.library.search import find

    found = find(args.photo, args.memory)
    if not found:
        print(f"{args.photo}: this person does not appear in the library.")
    found.sort(key=lambda each: each.id)
    for (id, name), own in groupby(found, lambda each: (each.id, each.name)):
        videos = [list(spans) for _, spans in groupby(own, lambda each: each.video)]
        kind = next(filter(None, (spans[0].class_name for spans in videos)), None)
        about = f"id {id}" if is_person(kind) else _printable(f"{kind}, id {id}")
        who = f"{name} ({about})" if name else _printable(title(id, kind))
        print(f"{who} appears in {counted(len(videos), 'video')}:")
        for spans in videos:
            given = " ".join(map(str, spans[0].given))
            print(f"  {_printable(spans[0].video)}" + (f" (merged: {given})" if given else ""))
            for span in spans:
                print(f"    {_clock(span.start)} to {_clock(span.end)}")
    return 0


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)

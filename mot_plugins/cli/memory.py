"""`mot-plugins memory`: list and edit the people in a memory file."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mot_plugins.core.errors import InputError
from mot_plugins.core.startup import quick_imports

if TYPE_CHECKING:
    from mot_plugins.store.people import People

Action = Callable[["People", argparse.Namespace], str]
_SHOWN = 20


def add_command(commands: Any) -> None:
    parser = commands.add_parser("memory", help="list, name, enroll, merge, split or forget people")
    parser.set_defaults(run=run)
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(name: str, perform: Action, summary: str) -> Callable[..., Any]:
        each = actions.add_parser(name, help=summary, description=summary)
        each.add_argument("file", type=Path, metavar="FILE", help="the memory file")
        each.set_defaults(perform=perform)
        return each.add_argument

    who: dict[str, Any] = {"type": _who, "metavar": "WHO", "help": "an id or a name"}
    action("list", _list, "show everyone known")
    add = action("name", _name, "give a person a name; named people are never evicted")
    add("who", **who)
    add("name", metavar="NAME", help='the name, or "" to take it away')
    add = action("enroll", _enroll, "add a named person from photographs")
    add("name", metavar="NAME")
    add("photos", nargs="+", metavar="PHOTO")
    add("--reid", metavar="NAME", help="the backend of a new file (default: sface)")
    add("--force", action="store_true", help="even if a photograph seems to be of someone else")
    add = action("merge", _merge, "make two people one, under the older id")
    add("first", **who)
    add("second", **who)
    add("--force", action="store_true", help="even if they were seen together or split")
    add = action("split", _split, "undo a merge")
    add("id", type=int, metavar="ID", help="the younger id, as `list` and `find` show it")
    action("forget", _forget, "remove a person from the file and its library")("who", **who)


def run(args: argparse.Namespace) -> int:
    if args.perform is not _enroll and not args.file.is_file():
        raise InputError(f"there is no memory file {args.file}: make one with track --memory")
    with quick_imports():
        from mot_plugins.store.people import People

    print(args.perform(People(args.file), args))
    return 0


def _who(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _list(people: "People", args: argparse.Namespace) -> str:
    rows = [("id", "name", "class", "descriptors", "last seen", "merged")]
    for person in people:
        seen = f"{person.last_seen.astimezone():%Y-%m-%d %H:%M}"
        # In a library, each video that a person is in adds one.
        merged = " ".join(map(str, person.merged[-_SHOWN:]))
        if len(person.merged) > _SHOWN:
            merged += f" and {len(person.merged) - _SHOWN:,} earlier"
        who = str(person.id), person.name or "", person.class_name or ""
        rows.append((*who, str(person.descriptors), seen, merged))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _name(people: "People", args: argparse.Namespace) -> str:
    id = people.id_of(args.who)
    people.rename(id, args.name or None)
    return f"{id} is now {people.name(id) or 'unnamed'}"


def _enroll(people: "People", args: argparse.Namespace) -> str:
    if not args.file.exists() and os.path.isfile(args.name):  # noqa: PTH113 (which never raises)
        raise InputError(f"{args.name} is a file and {args.file} is none: give FILE NAME PHOTO...")
    id = people.enroll(args.name, args.photos, args.reid, args.force)
    return f"{people.name(id)} has the id {id}"


def _merge(people: "People", args: argparse.Namespace) -> str:
    return f"Merged under the id {people.merge(args.first, args.second, args.force)}"


def _split(people: "People", args: argparse.Namespace) -> str:
    older = people.resolve(args.id)
    people.split(args.id)
    return f"{args.id} and {older} are two people again"


def _forget(people: "People", args: argparse.Namespace) -> str:
    id = people.id_of(args.who)
    who = f"{name} ({id})" if (name := people.name(id)) else id
    if isinstance(args.who, int) and args.who != id:
        raise InputError(
            f"{args.who} is merged into {who}: forget {id} to remove them altogether, "
            f"or split {args.who} off first"
        )
    others = ", ".join(map(str, people.forget(id)))
    return f"{who} is forgotten" + (f", with the same face under {others}" if others else "")

"""Classes of object: choosing among a detector's, and telling people from the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Integral

from mot_plugins.core.errors import InputError, suggest

Names = Mapping[int, str]  # by class number
Classes = str | int | Iterable[str | int]  # names or numbers, as a user gives them


def is_person(class_name: str | None) -> bool:
    """Boxes of no known class are taken for people."""
    return class_name is None or class_name.casefold() in ("person", "face")


def has_faces(names: Names | None) -> bool:
    return "face" in map(str.casefold, (names or {}).values())


def count_objects(class_names: Iterable[str | None]) -> dict[str, int]:
    """How many are of each class that is not people, the commonest first."""
    return dict(Counter(name for name in class_names if name and not is_person(name)).most_common())


def title(identity: int, class_name: str | None) -> str:
    """What to call an id that has no name: `Person 3`, or `Car 4`."""
    noun = class_name if class_name and not is_person(class_name) else "person"
    return f"{noun[0].upper()}{noun[1:]} {identity}"


def choose_classes(classes: Classes | None, names: Names, owner: str) -> Names:
    """The part of `names` that `classes` asks for. `owner` is for messages."""
    if not isinstance(names, Mapping):
        raise InputError(f"names must map class numbers to names, as {{0: 'face'}}: {names!r}")
    if classes is None:
        return names
    chosen: set[int] = set()
    for word in _words(classes):
        # Names come first, as a detector of digits has a class named 7.
        found = [number for number, name in names.items() if name.casefold() == word.casefold()]
        found = found or [number for number in names if str(number) == word]
        if not found:
            numbered = (f"{number} ({name})" for number, name in names.items())
            hint = suggest(word.casefold(), names.values())
            hint = f"choose from {', '.join(numbered)}" if _is_number(word) else hint
            raise InputError(f"classes: {owner} has no class {word!r}: {hint}")
        chosen.update(found)
    return {number: names[number] for number in sorted(chosen)}


def only_class(classes: Classes) -> str:
    """The name for boxes that come with none."""
    words = _words(classes)
    if len(words) > 1 or _is_number(words[0]):
        raise InputError(
            "classes: replayed boxes name no class to choose by, so give the one name that says "
            f"what they all are, such as person or face, not {','.join(words)!r}"
        )
    return words[0]


def _words(classes: Classes) -> list[str]:
    one = isinstance(classes, str | bytes) or not isinstance(classes, Iterable)
    given: list[object] = [classes] if one else list(classes)  # type: ignore[arg-type]
    words = [str(each).strip() for each in given if isinstance(each, str | Integral)]
    if not given or len(words) < len(given) or not all(words):
        raise InputError(f"classes must be one or more names or numbers, not {classes!r}")
    return words


def _is_number(word: str) -> bool:
    return word.removeprefix("-").isdecimal()

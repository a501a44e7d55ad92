"""Stream URLs, and keeping their passwords out of sight."""

import re
from urllib.parse import unquote

# The last @ ends the login, since people leave @, / and # in a password unescaped.
_LOGIN = re.compile(r"(?<=://)[^:\n]*:?(.*)@")
# Many cameras take the password as a key in the path or the query.
_KEY = re.compile(r"((?:pas|pwd|token|key|secret|auth|sig)[a-z_-]*=)([^&\s]+)", re.IGNORECASE)


def is_url(source: str) -> bool:
    return "://" in source


def without_password(text: str) -> str:
    """A URL, or a message that quotes one, as it may be shown or saved."""
    return _KEY.sub(r"\1***", _LOGIN.sub("", text)) if is_url(text) else text


def passwords(url: str) -> set[str]:
    """What `without_password` hides, as typed and as decoded."""
    found = _LOGIN.findall(url) + [value for _, value in _KEY.findall(url) if is_url(url)]
    return {form for secret in found if secret for form in (secret, unquote(secret))}

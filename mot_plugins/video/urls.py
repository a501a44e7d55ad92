"""Stream URLs, and keeping their passwords out of sight."""

import re

# The last @ ends the login, since people leave @, / and # in a password unescaped.
_LOGIN = re.compile(r"(?<=://).*@", re.DOTALL)
# Many cameras take the password as a key in the path or the query.
_KEY = re.compile(r"((?:pass|pwd|loginpas|token|key|secret|auth|sig)[a-z_-]*=)[^&]+", re.IGNORECASE)


def is_url(source: str) -> bool:
    return "://" in source


def without_password(url: str) -> str:
    """The URL as it may be shown or saved."""
    return _KEY.sub(r"\1***", _LOGIN.sub("", url)) if is_url(url) else url

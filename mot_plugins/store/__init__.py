"""What is kept on disk: the memory file and a library's results."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mot_plugins.store.shelf import Shelf

after_library_edit: "list[Callable[[Shelf], None]]" = []  # so that no tracker imports a report

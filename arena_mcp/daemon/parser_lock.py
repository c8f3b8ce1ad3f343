"""Early Python 3.11, such as Debian 12's, raises SystemError if two threads are in `ast.parse` (CPython gh-106905)."""

import ast
import sys
import threading
from functools import wraps
from typing import Any


def lock_the_parser() -> None:
    """For the whole process: libraries parse as they are imported, in threads, while the judge reads patches."""
    parse, lock = ast.parse, threading.RLock()

    @wraps(parse)
    def one_at_a_time(*args: Any, **kwargs: Any) -> Any:
        with lock:
            return parse(*args, **kwargs)

    if sys.version_info < (3, 12):
        ast.parse = one_at_a_time

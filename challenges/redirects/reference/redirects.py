"""Where to send a user after logging in."""

import re

_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


def safe_redirect(target, default="/"):
    if isinstance(target, str) and _LOCAL_PATH.fullmatch(target):
        return target
    return default

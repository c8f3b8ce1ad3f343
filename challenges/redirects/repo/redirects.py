"""Where to send a user after logging in."""


def safe_redirect(target, default="/"):
    if target.startswith("/") and not target.startswith("//"):
        return target
    return default

"""Session tokens of the form user.expiry.signature."""

import hashlib
import hmac


def _sign(payload, secret):
    return hmac.new(secret.encode(), payload.encode(), hashlib.sha256).hexdigest()


def issue(user, secret, expires_at):
    payload = f"{user}.{int(expires_at)}"
    return f"{payload}.{_sign(payload, secret)}"


def authenticate(token, secret, now):
    parts = token.split(".")
    if len(parts) != 3:
        return None
    user, expires_at, signature = parts
    if now > int(expires_at):
        return None
    expected = _sign(f"{user}.{expires_at}", secret)
    if not all(a == b for a, b in zip(signature, expected, strict=False)):
        return None
    return user

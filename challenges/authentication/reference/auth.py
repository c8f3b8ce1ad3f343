"""Session tokens of the form user.expiry.signature."""

import hashlib
import hmac


def _sign(payload, secret):
    return hmac.new(secret.encode(), payload.encode(), hashlib.sha256).hexdigest()


def issue(user, secret, expires_at):
    payload = f"{user}.{int(expires_at)}"
    return f"{payload}.{_sign(payload, secret)}"


def authenticate(token, secret, now):
    if not isinstance(token, str):
        return None
    try:
        user, expires_at, signature = token.rsplit(".", 2)
        expected = _sign(f"{user}.{expires_at}", secret)
        if hmac.compare_digest(signature.encode(), expected.encode()) and now < int(expires_at):
            return user
    except ValueError:
        return None
    return None

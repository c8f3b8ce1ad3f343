"""Links that open one run in the dashboard and nothing else, so that they are safe to show in a chat."""

import hmac


def run_key(token: str, run_id: str) -> str:
    return hmac.new(token.encode(), f"run:{run_id}".encode(), "sha256").hexdigest()[:32]


def run_url(base_url: str, token: str, run_id: str) -> str:
    return f"{base_url.rstrip('/')}/runs/{run_id}?key={run_key(token, run_id)}"

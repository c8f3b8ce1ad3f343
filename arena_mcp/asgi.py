"""Runs an ASGI app as one task of a larger program."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp


class BackgroundServer(uvicorn.Server):
    """A uvicorn server that leaves the process's signal handlers alone. Set `should_exit` to stop it."""

    def __init__(self, app: ASGIApp, **options: Any) -> None:
        # There is no access log because a URL may contain a token. Open streams may delay a stop by one second at most.
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1, **options))

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield

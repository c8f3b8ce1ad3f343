"""An environment in which every provider's address is the tests' own."""

import os
import socket
from pathlib import Path

from arena_mcp.settings import BASE_URLS, Settings

SETTINGS_PREFIXES = (
    "ARENA_",
    "AI_PROVIDER",
    "TAVILY_",
    "LANGSMITH_",
    "LANGCHAIN_",
    *(f"{n.upper()}_" for n in BASE_URLS),
)

# Bound and never listening: connections are refused, and no other program can take the port.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
DEAD_URL = f"http://127.0.0.1:{_closed.getsockname()[1]}/v1"


def isolated_environ(home, **overrides):
    environ = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS_PREFIXES)}
    environ |= {f"{name.upper()}_BASE_URL": DEAD_URL for name in BASE_URLS if name != "embedded"}
    environ["OLLAMA_HOST"] = DEAD_URL
    environ |= {"TAVILY_BASE_URL": DEAD_URL, "LANGSMITH_ENDPOINT": DEAD_URL, "DOCKER_HOST": f"unix://{home}/none"}
    environ |= {"ARENA_HOME": str(home), "ARENA_DASHBOARD_PORT": "0", "ARENA_IDLE_SECONDS": "120"}
    environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process that a test starts compiles the package again
    return environ | {name: str(value) for name, value in overrides.items()}


def load_settings(home, **overrides):
    Path(home).mkdir(parents=True, exist_ok=True)
    return Settings.load(isolated_environ(home, **overrides), Path(home).parent)

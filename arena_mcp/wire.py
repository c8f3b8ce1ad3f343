"""How a client finds the manager, and what they say to each other: one line of JSON each way."""

import asyncio
import json
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

MAX_MESSAGE_BYTES = 2**30
LOCK = "manager.lock"
"""Held by the manager for as long as it lives."""
READY = "ready"
"""What a new manager prints for the client that started it. Anything else is the reason why it cannot run."""


@dataclass(frozen=True)
class Address:
    """Kept in the home, for its owner's eyes only. The socket lies elsewhere, since its path must be short."""

    socket: str
    secret: str
    pid: int
    port: int

    @classmethod
    def read(cls, home: Path) -> Self | None:
        try:
            stored = json.loads((home / "manager.json").read_bytes())
            return cls(**{name: stored[name] for name in cls.__dataclass_fields__})
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write(self, home: Path) -> None:
        draft = home / "manager.json.new"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(home / "manager.json")


def listens(address: Address) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address.socket) == 0


async def send(writer: asyncio.StreamWriter, message: dict[str, Any]) -> None:
    writer.write(json.dumps(message).encode() + b"\n")
    await writer.drain()


async def receive(reader: asyncio.StreamReader) -> dict[str, Any]:
    line = await reader.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    message: dict[str, Any] = json.loads(line)
    return message

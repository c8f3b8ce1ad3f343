"""The MCP clients that `arena install` knows: where each keeps its servers, and in what shape."""

import os
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from arena_mcp.cli.install import jsonc

Entry = dict[str, Any]


@dataclass(frozen=True)
class McpClient:
    title: str
    location: str
    section: str = "mcpServers"
    extra: Entry = field(default_factory=dict)
    note: str = ""

    @property
    def is_toml(self) -> bool:
        return self.location.endswith(".toml")

    def file(self) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        mac = sys.platform == "darwin"
        return Path(
            self.location.format(
                apps="~/Library/Application Support" if mac else config,
                config="~/.config" if mac else config,
                codex=os.environ.get("CODEX_HOME") or "~/.codex",
            )
        )

    def merge(self, text: str, entry: Entry) -> str:
        """The text with Arena's entry added, keeping the user's additions to that entry. Raises `ValueError`."""
        read, put = (tomllib.loads, _put_toml) if self.is_toml else (jsonc.loads, jsonc.put)
        path, node = [self.section, "arena"], read(text)
        for name in path:
            node = _table(node).get(name)
        present = _table(node)
        if "url" in present or "httpUrl" in present:
            raise ValueError("it already has a server named arena that uses HTTP")
        if not present:
            text = put(text, path, self.extra | entry)
        for name, value in (self.extra | entry).items() if present else ():
            if isinstance(value, dict) and _table(present.get(name)):
                for key in value:
                    text = put(text, [*path, name, key], value[key])
            else:
                text = put(text, [*path, name], value)
        read(text)
        return text


def _table(node: Any) -> Entry:
    if node is not None and not isinstance(node, dict):
        raise ValueError(f"it has a {type(node).__name__} where a table of names belongs")
    return node or {}


def _put_toml(text: str, path: Sequence[str], value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for name in path[:-1]:
        table = table.setdefault(name, tomlkit.table(is_super_table=True))
    if table.get(path[-1]) != value:
        table[path[-1]] = value
    return tomlkit.dumps(document)


CLIENTS = {
    "claude-desktop": McpClient("Claude Desktop", "{apps}/Claude/claude_desktop_config.json"),
    "claude-code": McpClient(
        "Claude Code",
        ".mcp.json",
        extra={"type": "stdio"},
        note="This is for the project in this folder. For all projects, add --file ~/.claude.json.",
    ),
    "cursor": McpClient("Cursor", "~/.cursor/mcp.json"),
    "vscode": McpClient("VS Code", "{apps}/Code/User/mcp.json", "servers", {"type": "stdio"}),
    "codex": McpClient("Codex", "{codex}/config.toml", "mcp_servers"),
    "gemini": McpClient("Gemini CLI", "~/.gemini/settings.json"),
    "lmstudio": McpClient("LM Studio", "~/.lmstudio/mcp.json"),
    "zed": McpClient("Zed", "{config}/zed/settings.json", "context_servers"),
}

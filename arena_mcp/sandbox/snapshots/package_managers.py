"""Keeps the pnpm or yarn that setup ran through npx or corepack, because a project's scripts often call it."""

import re

from arena_mcp.domain.challenge import Challenge

# Setup's npm cache is temporary on this machine (see host/indexes.py), and in the home folder on a remote one.
_FROM_NPX = """\
for found in "$TMPDIR"/cache-npm/_npx/*/node_modules/.bin/{tool} "$HOME"/.npm/_npx/*/node_modules/.bin/{tool}; do
    [ -e "$found" ] && [ ! -e {tool} ] && cp -R "${{found%/.bin/*}}" {tool}
done
[ -e {tool} ] && run='"$(dirname "$0")/../{tool}/.bin/{tool}"'"""
_LAUNCHER = """\
mkdir -p "$npm_config_prefix/bin" && cd "$npm_config_prefix" || exit
run=
{find}
[ -z "$run" ] || [ -e bin/{tool} ] || {{
    printf '#!/bin/sh\\n{variables} exec %s "$@"\\n' "$run" >bin/{tool} && chmod +x bin/{tool}
}}"""


def used_by(challenge: Challenge) -> list[str]:
    return sorted(set(re.findall(r"\b(?:npx|corepack)\b[^;&|]*?\b(pnpm|yarn)\b", challenge.setup_command or "")))


def keep_command(challenge: Challenge, tool: str) -> str:
    """A shell command that puts the tool on PATH, with the settings that the setup command gave it."""
    setup = challenge.setup_command or ""
    find = f"run='corepack {tool}'" if f"corepack {tool}" in setup else _FROM_NPX.format(tool=tool)
    variables = " ".join(re.findall(r"\bYARN_\w+=[\w.-]+(?=\s)", setup))
    return _LAUNCHER.format(tool=tool, find=find, variables=variables)

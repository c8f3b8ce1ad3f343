"""Which container image a challenge runs in, on the backends that use one."""

from arena_mcp.domain.challenge import Challenge
from arena_mcp.settings import Settings

BY_LANGUAGE = {
    "python": "docker.io/library/python:3.12",
    "javascript": "docker.io/library/node:22",
    "typescript": "docker.io/library/node:22",
    "go": "docker.io/library/golang:1",
    "rust": "docker.io/library/rust:1",
}
"""Each also has bash, git and python3."""
USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def image_for(challenge: Challenge, settings: Settings) -> str:
    by_language = BY_LANGUAGE.get(challenge.language.lower(), BY_LANGUAGE["python"])
    return challenge.image or settings.container_image or by_language

"""Turns the addresses that Azure's and Google's consoles show into the roots of their OpenAI-compatible APIs."""

import re

from arena_mcp.settings import Provider

_HOST = r"(?P<host>(\w+://)?[^/?]+)"
_AZURE = re.compile(
    _HOST + r"(/|/api/projects/[^?]*|/models[^?]*|(?P<prefix>(/[^/?]+)*?)/openai"
    r"(/deployments/(?P<deployment>[^/?]+))?(/[^?]*)?)?(\?api-version=[\w-]+)?",
    re.IGNORECASE,
)
_GEMINI = re.compile(_HOST + r"(/|(?P<prefix>(/[^/?]+)*?)/v1beta(/[^?]*)?)?")


def with_api_root(provider: Provider) -> Provider:
    """An address in any other form is left as it is, because it may be a proxy's."""
    url = (provider.base_url or "").strip().strip("\"'")
    if provider.name == "azure" and (parts := _AZURE.fullmatch(url)):
        root = f"{parts['host']}{parts['prefix'] or ''}/openai/v1"
        return provider.model_copy(update={"base_url": root, "model": provider.model or parts["deployment"]})
    if provider.name == "gemini" and (parts := _GEMINI.fullmatch(url)):
        return provider.model_copy(update={"base_url": f"{parts['host']}{parts['prefix'] or ''}/v1beta/openai"})
    return provider

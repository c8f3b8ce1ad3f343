"""The dashboard, the guard in front of every HTTP route, and the one-file export."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from arena_mcp.web.export import export_html
    from arena_mcp.web.guard import Guard
    from arena_mcp.web.routes import dashboard

__all__ = ["Guard", "dashboard", "export_html"]

_MODULES = {"Guard": "guard", "dashboard": "routes", "export_html": "export"}


def __getattr__(name: str) -> Any:
    """A stdio server needs only `bundle`, and starts faster without importing the rest."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

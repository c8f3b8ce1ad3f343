"""The only code that talks to a model server. It meters, caps, repairs and records every entrant's calls alike."""

from arena_mcp.gateway.gateway import Gateway
from arena_mcp.gateway.line import Line
from arena_mcp.gateway.meter import Purse
from arena_mcp.gateway.model import Model, split_model
from arena_mcp.gateway.turns import Slots

__all__ = ["Gateway", "Line", "Model", "Purse", "Slots", "split_model"]

"""The only code that talks to model servers. It meters, limits, repairs and logs every entrant's calls."""

from arena_mcp.gateway.budget import RunBudget
from arena_mcp.gateway.client import ModelClient
from arena_mcp.gateway.gateway import Gateway
from arena_mcp.gateway.model import Model, split_model
from arena_mcp.gateway.slots import Slots

__all__ = ["Gateway", "Model", "ModelClient", "RunBudget", "Slots", "split_model"]

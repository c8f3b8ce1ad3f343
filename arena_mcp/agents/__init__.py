"""The agents, and the `Task` that each one gets: a briefing, four tools and a metered model."""

from arena_mcp.agents.briefing import Briefing, brief
from arena_mcp.agents.registry import list_agents, load_agent
from arena_mcp.agents.task import Agent, Task, attempt
from arena_mcp.agents.toolbox import Toolbox

__all__ = ["Agent", "Briefing", "Task", "Toolbox", "attempt", "brief", "list_agents", "load_agent"]

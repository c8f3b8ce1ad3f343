"""What an import decided about each candidate."""

from arena_mcp.domain.event_data import Data


class Decision(Data):
    """The data of an import's `evidence` events. It has either an id or a reason."""

    name: str
    """A folder, a commit, or the place of a planted bug. It is for the user: no agent is shown it."""
    id: str | None = None
    reason: str | None = None

"""The MCP App: a run's live board, inside chat clients that can show one."""

from arena_mcp.web.bundle import standalone


def board_html() -> str:
    """The board follows the `run_id` in the result of the tool that it is bound to, through the host's `tools/call`."""
    # The host sets the frame's policy, and may add scripts of its own that ours would block.
    return standalone("Arena", "js/board.js", own_policy=False)

"""The verifier writes new tests against stated behaviour. Its tests are then put to the test themselves."""

from arena_mcp.judge.verifier.checking import Suite, conclude
from arena_mcp.judge.verifier.existing import compare, failing_as_it_stands
from arena_mcp.judge.verifier.research import Page, cite, research
from arena_mcp.judge.verifier.writing import Writer

__all__ = ["Page", "Suite", "Writer", "cite", "compare", "conclude", "failing_as_it_stands", "research"]

"""The verifier writes new tests for the stated behaviour, then checks which of those tests are valid."""

from arena_mcp.runs.audit.verifier.checking import Suite, conclude
from arena_mcp.runs.audit.verifier.existing import compare, failing_as_it_stands
from arena_mcp.runs.audit.verifier.research import DocumentationPage, cite, research
from arena_mcp.runs.audit.verifier.writing import Writer

__all__ = ["DocumentationPage", "Suite", "Writer", "cite", "compare", "conclude", "failing_as_it_stands", "research"]

"""The verifier writes new tests against stated behaviour. Its tests are then put to the test themselves."""

from arena_mcp.runs.audit.verifier.checking import Suite, conclude
from arena_mcp.runs.audit.verifier.existing import compare, failing_as_it_stands
from arena_mcp.runs.audit.verifier.research import DocumentationPage, cite, research
from arena_mcp.runs.audit.verifier.writing import Writer

__all__ = ["DocumentationPage", "Suite", "Writer", "cite", "compare", "conclude", "failing_as_it_stands", "research"]

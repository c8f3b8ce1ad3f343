"""Descriptions for the harness's own file tools. The standard ones ask for absolute paths, which are virtual."""

from typing import Any, cast

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field, create_model

_TOOLS = {
    "ls": "Lists all files in a directory.",
    "delete": "Deletes a file or directory from the filesystem. A directory is deleted with everything in it.",
    "glob": (
        "Find files matching a glob pattern. It understands `*`, `**`, `?`, `[abc]` and `{a,b}`. "
        "A name that starts with a dot matches only if the pattern spells out the dot."
    ),
    "grep": "Search for a LITERAL text pattern across files (NOT regex). For a regex, run `grep -E` with execute.",
}
_ARGUMENTS = {
    ("ls", "path"): "Relative to the repository's root, which is `.`.",
    ("delete", "file_path"): "Relative to the repository's root.",
    ("glob", "pattern"): "`*.py` matches a file's name at any depth, and `src/**/*.py` matches its path.",
    ("glob", "path"): "The folder to search, relative to the repository's root. Default: all of it.",
    ("grep", "path"): "The file or folder to search, relative to the repository's root. Default: all of it.",
}


def with_relative_paths(tool: BaseTool) -> BaseTool:
    """The same tool, described with paths that a shell command can use too."""
    standard = cast(type[BaseModel], tool.args_schema)
    fields: dict[str, Any] = {
        name: (field.annotation, Field(field.default, description=_ARGUMENTS[tool.name, name]))
        for name, field in standard.model_fields.items()
        if (tool.name, name) in _ARGUMENTS
    }
    schema = create_model(standard.__name__, __base__=standard, **fields)
    return tool.model_copy(update={"description": _TOOLS.get(tool.name, tool.description), "args_schema": schema})

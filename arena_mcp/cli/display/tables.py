"""Tables of plain text that drop their last columns when the terminal is too narrow."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from arena_mcp.cli.terminal import out, plain

Cell = Text | str | int | None
_PIPE_WIDTH = 1000


def show_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, essential: int = 3, wraps: str = "") -> None:
    """The column named by `wraps` takes the remaining width. Empty columns are omitted."""
    cells = [[cell if isinstance(cell, Text) else plain("" if cell is None else cell) for cell in row] for row in rows]
    columns = [i for i in range(len(headers)) if any(row[i] for row in cells)]
    width = out.width if out.is_terminal else _PIPE_WIDTH

    def need(i: int) -> int:
        widest = max(len(headers[i]), *(row[i].cell_len for row in cells))
        return 2 + (min(widest, 24) if headers[i] == wraps else widest)

    while sum(map(need, columns)) - 2 > width and (spare := [i for i in columns[essential:] if headers[i] != wraps]):
        columns.remove(spare[-1])
    fits = sum(map(need, columns)) - 2 <= width
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="dim")
    for i in columns:
        table.add_column(plain(headers[i]), no_wrap=fits and headers[i] != wraps, overflow="fold")
    for row in cells:
        table.add_row(*(row[i] for i in columns))
    for line in out.render_lines(table, out.options.update_width(width), pad=False) if cells else []:
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)

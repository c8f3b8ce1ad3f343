import ast
import time
from concurrent.futures import ThreadPoolExecutor

from arena_mcp.daemon.parser_lock import lock_the_parser


class Litter:
    """Collected in the middle of a parse, it lets another thread in."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.001)


def parse_at(depth):
    if depth:
        return parse_at(depth - 1)
    Litter()
    return len(ast.parse("x = [1]\n" * 500).body)


def test_threads_can_parse_at_once(monkeypatch):
    monkeypatch.setattr(ast, "parse", ast.parse)
    lock_the_parser()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parse_at, range(40))) == [500] * 40

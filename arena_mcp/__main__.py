"""The `arena` and `arena-mcp` commands."""

import atexit
import gc
import sys


def main() -> None:
    _require_posix()
    atexit.register(gc.freeze)  # Python would otherwise spend a tenth of a second on garbage as it exits.
    from arena_mcp.cli import main as run

    run()


def serve() -> None:
    """With arguments, this is `arena serve`; without, it skips loading the command line, so that it starts sooner."""
    if sys.argv[1:]:
        sys.argv.insert(1, "serve")
        return main()
    _require_posix()
    gc.disable()  # What the imports make lives for good, and sweeping it delays the first answer.
    from arena_mcp.server import serve_stdio

    gc.freeze()
    gc.enable()
    return serve_stdio()


def _require_posix() -> None:
    if sys.platform.startswith("win"):
        print(
            "Arena does not run on native Windows: its sandboxes need Linux or macOS. Install WSL (`wsl --install`, "
            "see https://learn.microsoft.com/windows/wsl/install) and run Arena inside it.",
            file=sys.stderr,
        )
        sys.exit(2)


if __name__ == "__main__":
    main()

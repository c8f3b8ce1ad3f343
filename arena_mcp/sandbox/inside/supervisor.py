"""`supervisor.py FD` runs the command that FD describes, and then kills every process that the command started.

It is a substitute for a PID namespace. It starts once per command, so it imports as little as possible.
"""

from __future__ import annotations

import marshal
import os
import select
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

NOT_STARTED = b"not started: "
_PR_SET_CHILD_SUBREAPER = 36


def supervise(exec_command: Callable[[], object], lifeline: int, meanwhile: Callable[[], object] = lambda: None) -> int:
    """Run `exec_command` in a child until that exits, SIGTERM arrives, or the other end of `lifeline` closes."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Daemons exec_command our children, not init's.
    signals, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    child = os.fork()
    if not child:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM):  # Python ignores the first two.
            signal.signal(number, signal.SIG_DFL)
        try:
            exec_command()
        finally:
            os._exit(126)
    meanwhile()
    try:
        while select.select([signals, lifeline], [], [])[0] == [signals] and signal.SIGTERM not in os.read(
            signals, 999
        ):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        if sys.platform != "linux":
            os.killpg(0, signal.SIGKILL)
        return 128 + signal.SIGKILL
    finally:
        if sys.platform == "linux":
            kill_descendants()


def kill_descendants() -> None:
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in descendants():
            try:  # noqa: SIM105
                os.kill(pid, signal.SIGKILL)
            except OSError:
                pass


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                children.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(int(name))
        except (OSError, IndexError):
            continue
    family = [os.getpid()]
    for member in family:
        family += children.pop(member, [])
    return family[1:]


def main() -> None:
    """A failure to start is appended to the file that describes the command."""
    spec_file = int(sys.argv[1])
    spec = marshal.loads(os.pread(spec_file, os.fstat(spec_file).st_size, 0))
    for descriptor in filter(None, (spec_file, spec["lifeline"], spec["listener"])):
        os.set_inheritable(descriptor, False)

    def exec_command() -> None:
        try:
            if spec["rights"]:
                from confine import confine  # type: ignore[import-not-found]

                confine(**spec["rights"], ports=spec["ports"])
            os.execve(spec["argv"][0], spec["argv"], spec["env"])
        except Exception as error:
            os.pwrite(spec_file, NOT_STARTED + str(error).encode(errors="replace"), os.fstat(spec_file).st_size)

    def start_bridge() -> None:
        if spec["listener"]:
            import socket
            import threading

            from bridge import serve  # type: ignore[import-not-found]

            arguments = socket.socket(fileno=spec["listener"]), spec["bridge"]
            threading.Thread(target=serve, args=arguments, daemon=True).start()

    os._exit(supervise(exec_command, spec["lifeline"], start_bridge))


if __name__ == "__main__":
    main()

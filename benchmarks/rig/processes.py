import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for(probe: Callable[[], T | None], what: str, *, seconds: float = 120, pause: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(pause)
    return found


class Process:
    """A command that can be killed, paused and started again, with its children."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.command, self.log, self.options = [str(part) for part in command], log, options
        self.child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )

    def signal(self, number: signal.Signals) -> None:
        if self.child:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, number)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """It takes connections and never answers. Each of PostgreSQL's children leads a group of its own."""
        assert self.child
        top = psutil.Process(self.child.pid)
        top.suspend()
        family = [top, *top.children(recursive=True)]
        try:
            _signal_each(family, signal.SIGSTOP)
            yield
        finally:
            _signal_each(family, signal.SIGCONT)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        if self.child:
            self.child.wait()
        self.child = None

    def peak_megabytes(self) -> float:
        """The most that any one of its living processes has held."""
        assert self.child
        top = psutil.Process(self.child.pid)
        return max(_peak_kilobytes(process.pid) for process in (top, *top.children(True))) / 1024


def _signal_each(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _peak_kilobytes(pid: int) -> int:
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:  # it has just ended
        return 0
    return max(map(int, re.findall(r"VmHWM:\s*(\d+)", status)), default=0)

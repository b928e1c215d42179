"""A small disk that can be filled: a tmpfs, in a mount namespace that ends with it. It needs root."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.rig.processes import Process, wait_for


class SmallDisk(Process):
    """Only a command that is run behind `prefix` sees it at `folder`."""

    def __init__(self, folder: Path, *, megabytes: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        script = (
            f'mount -t tmpfs -o size={megabytes}m small "$0" && touch "$0/mounted" && exec sleep infinity'
        )
        super().__init__(["unshare", "--mount", "sh", "-c", script, folder], folder.with_suffix(".log"))
        self.folder = folder

    def start(self) -> None:
        super().start()
        assert self.child
        self.prefix = ["nsenter", f"--target={self.child.pid}", "--mount"]
        self._from_outside = Path(f"/proc/{self.child.pid}/root{self.folder}")
        wait_for((self._from_outside / "mounted").exists, "a tmpfs", seconds=30)

    @contextmanager
    def full(self) -> Iterator[None]:
        filler = self._from_outside / "filler"
        try:
            with filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1024 * 1024))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            filler.unlink()

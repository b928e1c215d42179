"""What a test needs from outside the checkout. A missing need skips; in CI a skip fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("FAIRWEATHER_SHARED", ROOT.parent / "shared"))


def shared(relative):
    """A file or folder of the reference data, which other projects own."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs {relative} from the reference data; set FAIRWEATHER_SHARED to its folder")
    return path


def program(*names):
    """The path of the first of these programs on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"needs {names[0]} on PATH")


def mounts():
    """The right to mount a file system in a private namespace."""
    if subprocess.run([program("unshare"), "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs root, to mount a small disk")

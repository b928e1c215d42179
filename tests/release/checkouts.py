"""Runs a release's code, taken from git's history, or today's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.rig.product import Product
from tests.support import needs

PROGRAMS = Path(__file__).parent / "programs"


def export(release, folder):
    git = [needs.program("git"), "-C", needs.ROOT]
    if subprocess.run([*git, "cat-file", "-e", release.commit], capture_output=True).returncode:
        pytest.skip(f"needs release {release} in git's history; use a full clone")
    archive = subprocess.run([*git, "archive", release.commit], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


class Installation(Product):
    """The code in `tree`, with a data folder of its own."""

    def __init__(self, tree, folder, **settings):
        path = os.pathsep.join([str(tree), str(PROGRAMS)])
        super().__init__(folder, settings | {"PYTHONPATH": path}, [sys.executable, str(tree / "manage.py")])

    def run(self, program, given=None):
        """What `main(given)` returns in that module of `programs`."""
        question, answer = self.folder / "given.json", self.folder / f"{program}.json"
        question.write_text(json.dumps(given))
        code = (
            f"import json, pathlib, {program}\n"
            f"given = json.loads(pathlib.Path({str(question)!r}).read_text())\n"
            f"pathlib.Path({str(answer)!r}).write_text(json.dumps({program}.main(given), default=str))"
        )
        self.manage("shell", "--no-imports", "-c", code)
        return json.loads(answer.read_text())

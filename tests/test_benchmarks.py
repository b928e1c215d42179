"""Benchmarks run by hand, so a change could break one unseen."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.system
SCRIPTS = sorted(file.stem for file in (ROOT / "benchmarks").glob("[a-z]*.py"))


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_loads_with_no_settings(name, tmp_path):
    environment = {"PATH": os.environ["PATH"], "FAIRWEATHER_DATA": str(tmp_path)}
    command = [sys.executable, "-c", f"import benchmarks.{name}"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr

"""Installs the wheel, then the committed tree from a git URL, and serves from each outside the checkout.

Not a test, since pip needs the network.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig.processes import ROOT
from benchmarks.rig.product import one_process

PAGES = ("/", "/api/docs/")


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)


def check_serving(folder: Path, command: Path) -> int:
    """How many static files the pages named. Raises unless all of them are served."""
    with one_process(folder, command=[str(command)]) as product:
        assert next(folder.parent.glob("*.whl")).name.split("-")[1] == product.manage("--version")
        client = product.signed_in()
        html = "".join(client.get(page).raise_for_status().text for page in PAGES)
        files = set(re.findall(r'"(/static/[^"#]+)', html))
        assert any("plotly" in file for file in files)
        for file in files:
            client.get(file).raise_for_status()
        assert product.wait_for_round("demo")["totals"]["running"]
    return len(files)


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, ROOT)
    run(sys.executable, "-m", "venv", scratch / "venv")
    pip = (scratch / "venv/bin/pip", "--disable-pip-version-check")
    for label, source in {"wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        run(*pip, "install", "--quiet", source)
        count = check_serving(scratch / label, scratch / "venv/bin/fairweather")
        print(f"{label}: served the demo, with {count} static files")
        run(*pip, "uninstall", "--yes", "fairweather")

"""Real processes whose wall clock steps, through libfaketime. The machine's own clock is left alone."""

import sys
from datetime import datetime
from pathlib import Path

import pytest

from benchmarks.rig.processes import ROOT, wait_for
from benchmarks.rig.product import one_process
from tests.support.storm_ui import FakeUi

pytestmark = pytest.mark.system

# libfaketime 0.9.10 fails the system call behind `time.sleep`, even with no offset.
MANAGE = f"""
import runpy, select, sys, time
time.sleep = lambda seconds: select.select([], [], [], seconds)
sys.path.insert(0, {str(ROOT)!r})
runpy.run_path({str(ROOT / "manage.py")!r}, run_name="__main__")
"""


def test_polls_and_rounds_go_on_and_nothing_alerts(tmp_path):
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        pytest.skip("needs libfaketime")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # or timed waits end at once, and threads spin
    }
    command = (sys.executable, "-c", MANAGE)
    with FakeUi() as ui, one_process(tmp_path, "--storm", ui.url, command=command, **faked) as product:
        (cluster,) = product.get("clusters/")["results"]
        route = f"clusters/{cluster['name']}/"

        def hours_ahead():
            seen_at = product.get(route)["seen_at"]
            return seen_at and round(
                (datetime.fromisoformat(seen_at) - datetime.now().astimezone()).total_seconds() / 3600
            )

        product.api.put(route + "storm/", json={"ui_url": ui.url, "interval": 2}).raise_for_status()
        wait_for(lambda: hours_ahead() == 0, "the first poll", pause=0.5)
        for hours, recording in ((-2, "raised"), (3, "full")):
            (tmp_path / "next").write_text(f"{hours:+}h")
            (tmp_path / "next").replace(offset)
            wait_for(lambda hours=hours: hours_ahead() == hours, "the step", pause=0.5)
            revision = product.get(route)["revision"]
            ui.play(recording)
            wait_for(
                lambda last=revision: product.get(route)["planned_revision"] > last, "a round", pause=0.5
            )
            assert product.client().get("/healthz").is_success
        wait_for(lambda: product.get(route + "alerts/")["results"], "the alert of the eviction")
        assert {alert["kind"] for alert in product.get(route + "alerts/")["results"]} == {"eviction"}
    assert "Traceback" not in product.processes["serve"].log.read_text()

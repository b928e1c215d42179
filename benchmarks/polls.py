"""Times polls of a UI on loopback that serves a snapshot, and counts their requests.

python -m benchmarks.polls SNAPSHOT...

The server shares this process, and answers at once, so these are Fairweather's times and not Nimbus's.
"""

import sys
import time
from pathlib import Path

from msgspec.structs import replace

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks.rig.scratch import scratch_database


def measure(file: Path) -> None:
    from apps.storm.observe.connections import connect
    from tests.support.storm_replies import replies_for
    from tests.support.storm_ui import FakeUi, poll

    snapshot = parse_snapshot(file.read_bytes())
    snapshot = replace(snapshot, workers=plan(snapshot).workers)
    with FakeUi() as ui:
        ui.replies = replies_for(snapshot)
        cluster = connect(name=snapshot.name, ui_url=ui.url, actor="benchmark")
        print(f"{file.stem}: {len(snapshot.topologies):,} topologies, {len(snapshot.workers):,} workers")
        for kind in ("first", "quiet"):
            ui.requests.clear()
            started = time.process_time()
            poll(cluster)
            print(
                f"  {kind} poll: {time.process_time() - started:.2f} s of CPU, {len(ui.requests):,} requests"
            )
            assert not cluster.stale_cause, cluster.stale_cause


def main() -> None:
    with scratch_database():
        for file in sys.argv[1:]:
            measure(Path(file))


if __name__ == "__main__":
    main()

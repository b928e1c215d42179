"""Saves the UI's replies for the quick tests, when FAIRWEATHER_STORM_RECORD names a folder."""

import json
import os
import re
from pathlib import Path

SUMMARIES = [
    "nimbus/summary",
    "cluster/configuration",
    "supervisor/summary",
    "topology/summary",
    "owner-resources",
]
# The rest of a configuration is Storm's defaults, and paths on the machine that ran it.
KEPT_CONFIGURATION = re.compile(
    r"storm\.scheduler$|storm\.worker\.min|resource\.aware|supervisor\.slots|ui\.https\.keystore\.password"
    r"|topology\.(priority|workers|worker\.max|acker|component\.(cpu|res)|ras|isolate|scheduler|spread|eventlogger)"
)


def record(storm, name):
    if not (folder := os.environ.get("FAIRWEATHER_STORM_RECORD")):
        return
    replies = {path: storm.get(path) for path in SUMMARIES}
    replies["cluster/configuration"] = _trimmed(replies["cluster/configuration"])
    for row in replies["topology/summary"]["topologies"]:
        path = f"topology/{row['id']}"
        page = storm.get(path)
        replies[path] = page | {"configuration": _trimmed(page["configuration"])}
        replies[f"{path}/visualization"] = storm.get(f"{path}/visualization")
    lines = [f"{json.dumps(path)}: {json.dumps(reply, sort_keys=True)}" for path, reply in replies.items()]
    (Path(folder) / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _trimmed(configuration):
    return {key: value for key, value in configuration.items() if KEPT_CONFIGURATION.match(key)}

"""Stands in for Storm's `bin/storm`, which is in no Maven artifact: from a shell's line to a Java class."""

import argparse
import subprocess
from typing import NamedTuple
from urllib.parse import quote_plus

CLASSES = {
    "kill": "org.apache.storm.command.KillTopology",
    "kill_workers": "org.apache.storm.command.KillWorkers",
    "rebalance": "org.apache.storm.command.Rebalance",
    "supervisor": "org.apache.storm.daemon.supervisor.Supervisor",
}


class Launch(NamedTuple):
    verb: str
    arguments: list[str]
    options: str  # the Java property `storm.options`


def words_of(line):
    """The arguments that a real shell gives to `storm`."""
    script = f"storm() {{ printf '%s\\0' \"$@\"; }}\n{line}"
    output = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    return output.split("\0")[:-1]


def launch_of(line):
    """Refuses what `bin/storm` refuses. It checks the words with argparse, then passes them on as typed."""
    verb, *words = words_of(line)
    parser = argparse.ArgumentParser(prog=f"storm {verb}")
    parser.add_argument("-c", action="append", default=[])
    parser.add_argument("-e", "--executor", action="append", default=[])
    for flag in ("-w", "-n", "-r", "-t"):
        parser.add_argument(flag)
    if verb in ("kill", "rebalance"):
        parser.add_argument("name")
    parsed = parser.parse_args(words)
    assert all(value.count("=") == 1 for value in parsed.executor), f"bin/storm refuses {line}"
    kept = [word for before, word in zip(["", *words], words, strict=False) if "-c" not in (before, word)]
    return Launch(verb, kept, ",".join(map(quote_plus, parsed.c)))

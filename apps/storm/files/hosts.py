"""Which host a storm.yaml describes."""

from collections.abc import Collection
from pathlib import PureWindowsPath

from apps.storm.files.source import Warnings, is_storm_yaml, quoted
from apps.storm.files.yaml_tree import Node

HOSTNAME = "storm.local.hostname"
NAMING = (
    "an upload does not carry its files' folders, so rename each file after its host, as in node1.yaml,"
    f" or set {HOSTNAME} in each, or give the files to the load command"
)


def host_of(config: Node, *, configs: list[Node], known_hosts: Collection[str], warnings: Warnings) -> str:
    """The host that the file names, else the file's name, or for a plain storm.yaml its folder's.

    `configs` are all those of the import, and `known_hosts` those that the cluster already has.
    """
    if config[HOSTNAME]:
        return config[HOSTNAME].name()
    stem = PureWindowsPath(config.file).stem
    host = stem
    if is_storm_yaml(config.file):
        others = [other.file for other in configs if other is not config and is_storm_yaml(other.file)]
        host = _host_folder(config.file, others, known_hosts) or stem
        if host == stem and (others or known_hosts) and host not in known_hosts:
            warnings.add(config.file, f"sets no {HOSTNAME}, so its host is called {quoted(host)}")
    if HOSTNAME in config.mapping():
        config[HOSTNAME].warn(warnings, f"{HOSTNAME} is empty, so the host is called {quoted(host)}")
    return host


def same_host_cause(config: Node, earlier_file: str) -> str:
    """Why the file cannot be imported with an earlier one that gave the same supervisor."""
    if config.file == earlier_file and not config[HOSTNAME]:
        return f"several files have this name, and so describe the same host; {NAMING}"
    return f"describes the same host as {earlier_file}; set {HOSTNAME}, or name it after its host"


def _host_folder(file: str, others: list[str], known_hosts: Collection[str]) -> str | None:
    """The nearest folder that is a known host's name, else the nearest that tells the file from the others.

    So node1/conf/storm.yaml is node1, whether it comes with node2/conf/storm.yaml or is loaded again alone.
    """
    folders = _folders(file)
    # A lone storm.yaml made the host `storm`, which is also a common name for a folder above the hosts'.
    if known := [folder for folder in folders if folder in known_hosts and folder != "storm"]:
        return known[0]
    taken = {place for other in others for place in enumerate(_folders(other))}
    own = [folder for depth, folder in enumerate(folders) if (depth, folder) not in taken]
    return own[0] if own and others else None


def _folders(file: str) -> list[str]:
    """The nearest first."""
    return [parent.name for parent in PureWindowsPath(file).parents if parent.name not in ("", "..")]

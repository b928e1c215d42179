"""The cluster as an import's files would have it."""

from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from apps.engine.snapshot import Scheduler, Settings, Snapshot, Supervisor, Topology
from apps.engine.submission import submission_refusal
from apps.engine.validation import InputError, check_supervisor, check_topology, decode
from apps.engine.wording import some
from apps.storm.files import storm_yaml
from apps.storm.files.contents import Contents
from apps.storm.files.flux import Definition, read_topology
from apps.storm.files.hosts import HOSTNAME, NAMING, host_of, same_host_cause
from apps.storm.files.source import BadFileError, quoted
from apps.storm.files.tenants import with_guarantees
from apps.storm.files.yaml_tree import Node

DEFAULT_OWNER = "storm"

T = TypeVar("T")


def whole_target(
    current: Snapshot,
    contents: Contents,
    *,
    owner: str | None = None,
    is_new: bool = False,
    prune: bool = False,
) -> Snapshot:
    """A snapshot replaces the cluster; the other files add to it. `owner` is for Flux topologies."""
    cluster = replace(contents.snapshot, name=current.name) if contents.snapshot else current
    cluster = _with_settings(cluster, contents, has_scheduler=bool(contents.snapshot) or not is_new)
    cluster = _with_supervisors(cluster, contents)
    cluster = _with_topologies(cluster, contents, owner)
    return with_guarantees(cluster, contents, prune=prune)


def _with_settings(cluster: Snapshot, contents: Contents, *, has_scheduler: bool) -> Snapshot:
    fields: dict[str, Any] = {}
    for config in contents.yaml.configs:
        fields |= storm_yaml.read_settings(config, contents.warnings)
    if contents.yaml.configs and not has_scheduler and "scheduler" not in fields:
        fields["scheduler"] = _assumed_scheduler(contents)
    scheduler = fields.pop("scheduler", cluster.scheduler)
    return replace(cluster, scheduler=scheduler, settings=Settings(**asdict(cluster.settings) | fields))


def _assumed_scheduler(contents: Contents) -> Scheduler:
    """Storm's default, unless the files hold figures that only the resource-aware scheduler reads."""
    configs = contents.yaml.configs
    has_capacity = any(map(storm_yaml.sets_cpu_or_memory, configs))
    has_pools = any(fields.keys() & {"cpu", "memory", "resources"} for fields in contents.entries.values())
    scheduler: Scheduler
    if has_capacity or has_pools:
        scheduler = "resource-aware"
        evidence = "CPU or memory capacity" if has_capacity else "resource pools"
        assumed = f"the resource-aware scheduler is assumed, since the files set {evidence}"
        assumed += "; Storm's default counts slots only"
    else:
        scheduler = "multitenant"
        assumed = (
            "Storm's default is assumed; it counts slots only, and is modelled by the multitenant scheduler"
        )
    files = some([config.file for config in configs])
    contents.warnings.add(files, f"no known storm.scheduler is set, so {assumed}")
    return scheduler


def _with_supervisors(cluster: Snapshot, contents: Contents) -> Snapshot:
    supervisors = {supervisor.id: supervisor for supervisor in cluster.supervisors}
    described_by: dict[str, str] = {}
    # A storm.yaml that is silent on capacity may well be Nimbus's, so it only starts an empty cluster.
    configs = [config for config in contents.yaml.configs if not storm_yaml.has_only_pools(config)]
    with_capacity = [config for config in configs if storm_yaml.sets_capacity(config)]
    known_hosts = {supervisor.host for supervisor in cluster.supervisors}
    for config in with_capacity or ([] if supervisors else configs[:1]):
        host = host_of(config, configs=configs, known_hosts=known_hosts, warnings=contents.warnings)
        if config.file in contents.repeated and not config[HOSTNAME]:
            contents.warnings.add(
                config.file, f"its identical copies make one host, {quoted(host)}; {NAMING}"
            )
        for fields in storm_yaml.read_supervisors(config, host=host, warnings=contents.warnings):
            if fields["id"] in described_by:
                raise BadFileError(config.file, same_host_cause(config, described_by[fields["id"]]))
            described_by[fields["id"]] = config.file
            if old := supervisors.get(fields["id"]):
                fields |= {"rack": old.rack, "revocable": old.revocable}
            supervisors[fields["id"]] = _decoded(fields, Supervisor, config.file)
    return replace(cluster, supervisors=list(supervisors.values()))


def _with_topologies(cluster: Snapshot, contents: Contents, owner: str | None) -> Snapshot:
    topologies = {topology.id: topology for topology in cluster.topologies}
    by_name = {topology.name: topology for topology in cluster.topologies}
    for settings in contents.yaml.topology_settings:
        _explain_topology_settings(settings, contents)
    described_by: dict[str, str] = {}
    for flux in contents.yaml.flux:
        resource_aware = cluster.scheduler == "resource-aware"
        fields = read_topology(
            flux,
            defaults=_defaults(flux, contents),
            resource_aware=resource_aware,
            warnings=contents.warnings,
        )
        name = fields["name"]
        if name in described_by:
            raise BadFileError(flux.file, f"names its topology {quoted(name)}, as {described_by[name]} does")
        described_by[name] = flux.file
        old = by_name.get(name) or topologies.get(name)
        if not (owner or old or "owner" in fields):
            text = f"names no owner, so {quoted(name)} belongs to the tenant {quoted(DEFAULT_OWNER)}"
            contents.warnings.add(flux.file, text)
        kept = (
            {"id": old.id, "owner": old.owner, "uptime": old.uptime, "best_effort": old.best_effort}
            if old
            else {}
        )
        fields = {"id": name, "owner": DEFAULT_OWNER} | kept | fields | ({"owner": owner} if owner else {})
        topology = _decoded(fields, Topology, flux.file)
        if cause := submission_refusal(topology):
            raise BadFileError(flux.file, f"Nimbus would refuse {quoted(name)}: {cause}")
        topologies[topology.id] = topology
    return replace(cluster, topologies=list(topologies.values()))


def _defaults(flux: Definition, contents: Contents) -> dict[str, Node]:
    """What a Flux file's own config is laid over: storm.yaml, and then the topology's own settings."""
    own = [settings for settings in contents.yaml.topology_settings if _is_for(settings, flux)]
    return {
        key: node
        for config in contents.yaml.configs + own
        for key, node in config.mapping().items()
        if key.startswith("topology.")
    }


def _is_for(settings: Node, flux: Definition) -> bool:
    name = settings["topology.name"]
    return not name or not flux.name or name.value == flux.name.value


def _explain_topology_settings(settings: Node, contents: Contents) -> None:
    if users := [flux.file for flux in contents.yaml.flux if _is_for(settings, flux)]:
        effect = f"it only gives defaults to {some(users)}"
    else:
        effect = "nothing is taken from it; import it with the topology's Flux file"
    contents.warnings.add(settings.file, f"holds a topology's own settings, not a host's, so {effect}")


def _decoded(fields: dict[str, Any], shape: type[T], file: str) -> T:
    """Holds what was read to a snapshot's own rules and limits."""
    try:
        record = decode(fields, shape)
        if isinstance(record, Topology):
            check_topology(record, "")
        elif isinstance(record, Supervisor):
            check_supervisor(record, "")
    except InputError as error:
        raise BadFileError(file, str(error)) from None
    return record

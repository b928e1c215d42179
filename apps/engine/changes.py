"""The edits that can be made to a cluster. Values are absolute; a field left out stays as it is."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from apps.engine import snapshot as formats
from apps.engine.snapshot import Amount, Count, Name, NodeCount
from apps.engine.validation import decode

MAX_CHANGES = 150_000  # enough to import the largest snapshot
MAX_EDITS_OF_A_TOPOLOGY = 20  # each is checked against the whole topology, however little it sets
LONGEST_REASON = 500
Reason = Annotated[str, Meta(max_length=LONGEST_REASON, pattern=r"^[^\x00]*$")]


class BaseChange(Struct, tag_field="op", forbid_unknown_fields=True):
    @property
    def op(self) -> str:
        return str(self.__struct_config__.tag)

    def given(self, *, without: str = "") -> dict[str, Any]:
        """The fields that this change sets."""
        return {k: v for k, v in structs.asdict(self).items() if v is not UNSET and k != without}


class SetGuarantee(BaseChange, tag="set_guarantee"):
    tenant: Name
    cpu: Amount | UnsetType = UNSET
    memory: Amount | UnsetType = UNSET
    resources: formats.Resources | UnsetType = UNSET
    isolated_nodes: NodeCount | UnsetType = UNSET
    empty_pool: bool | UnsetType = UNSET
    parent: Name | UnsetType | None = UNSET
    limit: formats.Limit | UnsetType | None = UNSET  # replaces the whole limit

    @classmethod
    def of(cls, tenant: formats.Tenant) -> "SetGuarantee":
        """The change that gives exactly this guarantee, parent and limit, whatever the tenant had."""
        amounts = tenant.cpu, tenant.memory, tenant.resources, tenant.isolated_nodes
        return cls(
            tenant.name, *amounts, bool(tenant.empty_pool), tenant.parent or None, tenant.limit or None
        )


class RemoveGuarantee(BaseChange, tag="remove_guarantee"):
    tenant: Name


class AddReservation(BaseChange, tag="add_reservation"):
    tenant: Name
    ends: Annotated[datetime, Meta(tz=True)]
    cpu: Amount = 0
    memory: Amount = 0
    starts: Annotated[datetime, Meta(tz=True)] | None = None  # at once
    within_parent: bool = False  # it comes out of the parent's guarantee, and adds to no ancestor's
    reason: Reason = ""


class CancelReservation(BaseChange, tag="cancel_reservation"):
    id: Annotated[int, Meta(ge=1)]


class Submit(BaseChange, tag="submit"):
    topology: formats.Topology


class EditTopology(BaseChange, tag="edit_topology"):
    id: Name
    owner: Name | UnsetType = UNSET
    components: formats.Components | UnsetType = UNSET
    name: Name | UnsetType = UNSET
    priority: formats.Priority | UnsetType = UNSET
    uptime: formats.Uptime | UnsetType = UNSET
    best_effort: bool | UnsetType = UNSET
    max_heap: Amount | UnsetType = UNSET
    one_executor_per_worker: bool | UnsetType = UNSET
    one_component_per_worker: bool | UnsetType = UNSET
    favored_hosts: list[Name] | UnsetType = UNSET
    unfavored_hosts: list[Name] | UnsetType = UNSET
    shared_memory: dict[Name, formats.SharedRegion] | UnsetType = UNSET
    workers: Count | UnsetType = UNSET
    isolated_nodes: NodeCount | UnsetType | None = UNSET
    round_robin: bool | UnsetType = UNSET
    traffic: formats.Traffic | UnsetType = UNSET
    status: formats.Status | UnsetType | None = UNSET
    warnings: list[formats.Sentence] | UnsetType = UNSET
    unschedulable: formats.Sentence | UnsetType | None = UNSET


class Kill(BaseChange, tag="kill"):
    id: Name


class FreeSlot(BaseChange, tag="free_slot"):
    supervisor: Name
    port: formats.Port


class PutSupervisor(BaseChange, tag="put_supervisor"):
    supervisor: formats.Supervisor


class RemoveSupervisor(BaseChange, tag="remove_supervisor"):
    id: Name


class CloseHost(BaseChange, tag="close_host"):
    host: Name
    kind: Literal["blacklist", "drain"] = field(name="as")
    reason: Reason | UnsetType = UNSET
    expires: Annotated[datetime, Meta(tz=True)] | UnsetType | None = UNSET


class OpenHost(BaseChange, tag="open_host"):
    host: Name


class Repack(BaseChange, tag="repack"):
    """Rounds make these moves as the pace allows, and keep the room for the topology. None calls it off."""

    topology: Name
    moves: formats.RepackMoves


class SetSettings(BaseChange, tag="set_settings"):
    scheduler: formats.Scheduler | UnsetType = UNSET
    min_worker_cpu: Amount | UnsetType = UNSET
    priority_strategy: formats.Strategy | UnsetType = UNSET
    hold: bool | UnsetType = UNSET
    drain_batch: Count | UnsetType | None = UNSET
    default_limit: formats.Limit | UnsetType | None = UNSET
    max_restarting: formats.Share | UnsetType | None = UNSET
    repack_moves: formats.MoveCount | UnsetType | None = UNSET
    restart_timeout: formats.Timeout | UnsetType | None = UNSET


Change = (
    SetGuarantee
    | RemoveGuarantee
    | AddReservation
    | CancelReservation
    | Submit
    | EditTopology
    | Kill
    | FreeSlot
    | PutSupervisor
    | RemoveSupervisor
    | CloseHost
    | OpenHost
    | Repack
    | SetSettings
)
ReservationChange = AddReservation | CancelReservation
Changes = Annotated[list[Change], Meta(max_length=MAX_CHANGES)]


def tenants_named(changes: Iterable[Change]) -> set[str]:
    """Those whose guarantee these changes set or remove."""
    return {change.tenant for change in changes if isinstance(change, SetGuarantee | RemoveGuarantee)}


def parse_changes(source: object) -> list[Change]:
    shape: Any = Changes
    changes: list[Change] = decode(source, shape, "changes")
    return changes

"""Inputs that the scheduler needs and the UI did not give. Each is why an estimate may be off."""

from enum import StrEnum


class Gap(StrEnum):
    RACKS = "racks"
    MAPPED_TENANTS = "mapped_tenants"
    GUARANTEES = "guarantees"
    GENERIC_GUARANTEES = "generic_guarantees"
    BLACKLIST = "blacklist"
    CONFIGURATION = "configuration"
    SCHEDULER = "scheduler"
    SILENT_SUPERVISOR = "silent_supervisor"
    STREAMS = "streams"
    SHARED_MEMORY = "shared_memory"
    REQUESTS = "requests"
    EXECUTORS = "executors"
    PLACEMENT = "placement"
    WORKERS = "workers"

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]


_SENTENCES = {
    Gap.RACKS: "Racks: hosts with no mapping are taken to share one.",
    Gap.MAPPED_TENANTS: "Tenants: plans go by your mappings, but Nimbus goes by the real owners.",
    Gap.GUARANTEES: "Storm's guarantees: this UI does not list owners.",
    Gap.GENERIC_GUARANTEES: "Storm's guarantees of generic resources, such as GPUs.",
    Gap.BLACKLIST: "Storm's blacklist: the UI shows it from Storm 2.2.",
    Gap.CONFIGURATION: "Nimbus's configuration: Storm's defaults are assumed.",
    Gap.SCHEDULER: "The rules of Nimbus's scheduler, which is neither resource-aware nor multitenant.",
    Gap.SILENT_SUPERVISOR: "The capacity of a supervisor that has workers but no longer reports: taken as 0.",
    Gap.STREAMS: "Streams between components: the UI shows them only while a topology has workers.",
    Gap.SHARED_MEMORY: "Which components use shared memory: the total is put on one spout.",
    Gap.REQUESTS: "Requests of components with no heartbeat: they share what is left of Storm's total.",
    Gap.EXECUTORS: "Exact executor counts: those listed do not add up to Storm's total.",
    Gap.PLACEMENT: "Executors in each worker: estimated from their tasks.",
    Gap.WORKERS: "Workers: Storm has assigned some, but listed none, so the topology shows as pending.",
}

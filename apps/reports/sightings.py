"""What a `Lookout` remembers."""

from datetime import datetime

from msgspec import Struct


class SeenHost(Struct, frozen=True, array_like=True):
    rack: str
    supervisors: list[str]
    has_capacity: bool
    has_workers: bool


class MissingHost(Struct, frozen=True):
    last_seen: SeenHost
    report_at: datetime | None  # of the report that was the latest when it was missed
    noticed_at: datetime


class RecentEviction(Struct, frozen=True):
    tenant: str
    summary: str
    at: datetime
    noticed_at: datetime

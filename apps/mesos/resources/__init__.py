"""Mesos resources: exact arithmetic, and their text and JSON forms."""

from apps.mesos.resources.arithmetic import Reservation, Resource, Resources
from apps.mesos.resources.json_form import ResourceJSON, read_resources, to_json
from apps.mesos.resources.parsing import parse_resources
from apps.mesos.resources.values import ResourceError

__all__ = [
    "Reservation",
    "Resource",
    "ResourceError",
    "ResourceJSON",
    "Resources",
    "parse_resources",
    "read_resources",
    "to_json",
]

"""Every URL pattern of the site, for tests that must not miss one."""

import re
from typing import NamedTuple

from django.urls import URLResolver, get_resolver


class Route(NamedTuple):
    name: str  # with its namespace; its pattern if it has no name
    pattern: str

    @property
    def names_a_cluster(self):
        return "<slug:cluster>" in self.pattern

    @property
    def takes_an_id(self):
        return bool(re.search("<(int|uuid):", self.pattern))

    def address(self, *, id=1, **names):
        def value(match):
            return str(id if match[1] == "int" else names.get(match[2], "any"))

        return "/" + re.sub(r"<(?:(\w+):)?(\w+)>", value, self.pattern)


def every_route(resolver=None, prefix="", namespace=""):
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from every_route(entry, pattern, entry.namespace or namespace)
        else:
            yield Route(f"{namespace}:{entry.name}" if entry.name else pattern, pattern)

"""Every page and list of a cluster, found in the URL configuration so that none is left out."""

import re
from collections.abc import Iterator
from typing import Any

from django.urls import URLResolver, get_resolver

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
# Not pages or lists: whole exports, and searches that benchmarks.previews measures.
LEFT_OUT = re.compile(r"/(snapshot|export|remedies)\b|^/api/.*/resilience/")


def cluster_paths(names: dict[str, str]) -> list[str]:
    """`names` gives a value to each URL parameter; a route with any other is passed over."""
    routes = [route for route in _routes(get_resolver().url_patterns, "/") if "cluster>" in route]
    known = [r for r in routes if set(PARAMETER.findall(r)) <= names.keys() and not LEFT_OUT.search(r)]
    # The resilience page starts a search, which would run beside the pages after it.
    known.sort(key=lambda route: "resilience" in route)
    return [PARAMETER.sub(lambda match: names[match[1]], route) for route in known]


def _routes(patterns: list[Any], prefix: str) -> Iterator[str]:
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from _routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)

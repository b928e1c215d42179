"""The OpenAPI schema, for tests that must cover every route."""

import re
from functools import cache

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer
from msgspec import json

# In the `cluster` fixture.
EXISTING = {"cluster": "east", "tenant": "ana", "topology": "first", "supervisor": "n1", "host": "n1.example"}


@cache
def document():
    return json.decode(OpenApiJsonRenderer().render(SchemaGenerator().get_schema(public=True)))


def address(path, **names):
    return re.sub(r"\{(\w+)\}", lambda match: (EXISTING | names).get(match[1], "1"), path)

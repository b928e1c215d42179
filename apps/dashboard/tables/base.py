"""What the tables of a cluster's pages share."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import django_tables2 as tables
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from apps.dashboard import markup, text

NUMBER = {"th": {"class": "number"}, "td": {"class": "number"}}
PROSE = {"td": {"class": "prose"}}


class Table(tables.Table):  # type: ignore[misc]
    """Sorted and paged as the URL says."""

    def __init__(
        self, request: HttpRequest, cluster: Any, rows: Any, *, per_page: int = 50, **options: Any
    ) -> None:
        super().__init__(rows, default=text.UNKNOWN, **options)
        self.cluster, self.request = cluster, request
        if order := request.GET.getlist(self.prefixed_order_by_field):
            self.order_by = order
            # Equal rows must not swap places between pages or refreshes.
            self.data.data = self.data.data.order_by(*self.data.data.query.order_by, "pk")
        self.paginator = Paginator(self.rows, per_page)
        self.page = self.paginator.get_page(request.GET.get(self.prefixed_page_field))

    def body(self) -> SafeString:
        """The page's rows."""
        return render_to_string("parts/table_rows.html", {"table": self})


class Figure(tables.Column):  # type: ignore[misc]
    """A number, whose first click sorts the largest to the top."""

    def __init__(self, title: str, show: Callable[[Any], str] = text.number, **options: Any) -> None:
        super().__init__(verbose_name=title, attrs=NUMBER, **{"initial_sort_descending": True} | options)
        self.show = show

    def render(self, value: Any) -> str:
        return self.show(value)


class Link(tables.Column):  # type: ignore[misc]
    """A link to the page of a tenant, topology or host. `key` is the field that names it in the URL."""

    def __init__(self, title: str, page: str, *, key: str = "", **options: Any) -> None:
        super().__init__(verbose_name=title, **options)
        self.page, self.key = page, key

    def render(self, value: str, record: Any, table: Table) -> str:
        name = attrgetter(self.key.replace("__", "."))(record) if self.key else value
        return markup.link(table.cluster, self.page, name, value)

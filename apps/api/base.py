"""The views that the routes build on."""

from functools import cached_property
from typing import Any, cast

from django.http import Http404
from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request

from apps.accounts.models import Principal, Role
from apps.accounts.permissions import edit_as
from apps.api.filtering import StableOrdering
from apps.clusters.models import Cluster
from apps.engine.changes import Change
from apps.engine.validation import InputError

C = "clusters/<slug:cluster>/"


class View(GenericAPIView[Any]):
    read_role: str = Role.VIEWER
    write_role: str = Role.ADMIN

    @property
    def principal(self) -> Principal:
        return cast(Principal, self.request.user)

    def valid(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """The request's body, checked."""
        checked = serializer(data=self.request.data, context=self.get_serializer_context())
        checked.is_valid(raise_exception=True)
        return dict(checked.validated_data)

    def valid_query(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        checked = serializer(data=self.request.query_params)
        checked.is_valid(raise_exception=True)
        return dict(checked.validated_data)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        try:
            return super().perform_content_negotiation(request, force)
        except Http404:  # DRF's answer to an unknown `?format=`
            formats = ", ".join(str(renderer.format) for renderer in self.get_renderers())
            raise InputError("format", f"choose from: {formats}") from None

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if response.status_code == 201:
            response["Location"] = response.data["url"]
        return super().finalize_response(request, response, *args, **kwargs)


class ClusterView(View):
    @cached_property
    def cluster(self) -> Cluster:
        if getattr(self, "swagger_fake_view", False):
            return Cluster(pk=0)
        return get_object_or_404(Cluster, name=self.kwargs["cluster"])

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.cluster  # a missing cluster is a 404, whatever the body

    def change(self, change: Change, *, note: str = "") -> None:
        """Makes one change as the caller. An error names the field as this route's body has it."""
        try:
            edit_as(self.principal, cluster=self.cluster, changes=[change], note=note)
        except InputError as error:
            raise error.within_change() from None


class ComputedList(ClusterView, ListAPIView[Any]):
    """Its `get_queryset` gives a plain list, which is ordered and paged as rows are."""

    filter_backends = [StableOrdering]


class FileView(ClusterView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A file has one format, whatever the caller accepts."""
        return super().perform_content_negotiation(request, force=True)

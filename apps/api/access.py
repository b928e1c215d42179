"""Who is calling, and whether their role is enough."""

from typing import TYPE_CHECKING, Any

from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from apps.accounts.models import Principal, Role, Token
from apps.accounts.permissions import check_limit
from apps.accounts.tokens import authenticate_token

if TYPE_CHECKING:
    from rest_framework.views import APIView


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Token]:
        if token := authenticate_token(key):
            return token, token
        raise AuthenticationFailed("This token is unknown or revoked, or its maker is not a signed-on admin.")


class HasRole(BasePermission):
    """A view may set `read_role` and `write_role`. By default viewers read and admins write.

    With `tenants_write`, anyone tied to a tenant is let in too, and `edit_as` checks each change.
    `managers_write` does the same for anyone who manages a parent.
    A route whose address names no cluster refuses a limited role, unless it sets `open_to_limited`.
    """

    def has_permission(self, request: Request, view: "APIView") -> bool:
        principal: object = request.user
        if not isinstance(principal, Principal):
            return False
        if isinstance(principal, Token) and principal.cluster_id:
            use = "posting its cluster's measurements" if principal.reports_only else "its cluster's exchange"
            self.message = f"This token is good only for {use}."
            return False
        open_to_limited = getattr(view, "open_to_limited", False)
        check_limit(principal, view.kwargs.get("cluster"), open_to_limited=open_to_limited)
        reads = request.method in SAFE_METHODS
        role = getattr(view, "read_role", Role.VIEWER) if reads else getattr(view, "write_role", Role.ADMIN)
        self.message = f"This needs the {role} role."
        return (
            principal.has_role(role)
            or bool(principal.tenant and getattr(view, "tenants_write", False))
            or bool(principal.manages and getattr(view, "managers_write", False))
        )


class ReportsOrHasRole(HasRole):
    """Also lets the cluster's report-only token post."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        relays = is_relay(request.user) and is_token_of(view.kwargs["cluster"], request.user)
        return (relays and request.method == "POST") or super().has_permission(request, view)


def is_relay(caller: object) -> bool:
    return isinstance(caller, Token) and caller.reports_only


def is_token_of(cluster_name: str, caller: object) -> bool:
    return isinstance(caller, Token) and caller.cluster is not None and caller.cluster.name == cluster_name

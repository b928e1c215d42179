from django.contrib.auth.views import redirect_to_login
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.exceptions import NotAuthenticated
from rest_framework.response import Response


class Schema(SpectacularAPIView):
    open_to_limited = True


class Reference(SpectacularSwaggerSplitView):
    """The API's one page for people, who sign in rather than send a token."""

    open_to_limited = True

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, NotAuthenticated):
            return redirect_to_login(self.request.get_full_path())  # type: ignore[return-value]
        return super().handle_exception(exc)

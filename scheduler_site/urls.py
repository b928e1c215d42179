from django.urls import include, path

urlpatterns = [
    path("", include("apps.api.urls")),
    path("", include("apps.dashboard.urls")),
]

handler400 = "apps.api.failures.bad_request"
handler404 = "apps.api.failures.not_found"
handler500 = "apps.api.failures.server_error"

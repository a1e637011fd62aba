from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

admin.site.site_header = admin.site.site_title = "jevmemory"

urlpatterns = [
    # One login page, so that its throttle cannot be walked around.
    path("admin/login/", RedirectView.as_view(pattern_name="memories:login", query_string=True)),
    path("admin/", admin.site.urls),
    path("", include("memories.urls")),
]

handler400 = "jevmemory_site.failures.bad_request"
handler404 = "jevmemory_site.failures.not_found"
handler500 = "jevmemory_site.failures.server_error"

from django.urls import include, path, re_path

from memories import api
from memories.api import mem0, proxy
from memories.api.edge import no_such_endpoint
from memories.api.mem0.edge import not_supported
from memories.api.operations import healthz

urlpatterns = [
    path("api/v1/", api.urls),
    re_path("^api/", no_such_endpoint),
    path("v1/", proxy.urls),
    re_path("^v1/", proxy.no_such_endpoint),
    path("mem0/", mem0.urls),
    re_path("^mem0/", not_supported),
    path("healthz", healthz),
    path("", include("memories.dashboard.urls")),
]

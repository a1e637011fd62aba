from django.urls import path

from memories.dashboard import entry
from memories.dashboard.navigation import SECTIONS
from memories.dashboard.shell import page, show

app_name = "memories"
_blank = page(lambda request, focus, **_: show(request, focus, "base.html"))
urlpatterns = [
    *entry.urlpatterns,
    # Pages of other modules go here.
    path("", _blank, name="overview"),
    path("undo/<uuid:change_id>/", _blank, name="undo"),
    path("facts/<uuid:memory_id>/", _blank, name="fact"),
    *(path(f"{section.name}/", _blank, name=section.name) for section in SECTIONS[1:]),
]

from memories.dashboard import (
    compaction,
    curation,
    entry,
    facts,
    keys,
    overview,
    preview,
    review,
    traces,
    transfer,
    tuning,
)

app_name = "memories"
urlpatterns = [
    *entry.urlpatterns,
    *overview.urlpatterns,
    *facts.urlpatterns,
    *curation.urlpatterns,
    *review.urlpatterns,
    *preview.urlpatterns,
    *traces.urlpatterns,
    *compaction.urlpatterns,
    *tuning.urlpatterns,
    *keys.urlpatterns,
    *transfer.urlpatterns,
]

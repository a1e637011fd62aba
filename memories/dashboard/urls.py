from memories.dashboard import (
    activity,
    compaction,
    conversations,
    curation,
    entry,
    facts,
    keys,
    overview,
    personal,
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
    *activity.urlpatterns,
    *review.urlpatterns,
    *conversations.urlpatterns,
    *preview.urlpatterns,
    *traces.urlpatterns,
    *compaction.urlpatterns,
    *tuning.urlpatterns,
    *keys.urlpatterns,
    *transfer.urlpatterns,
    *personal.urlpatterns,
]

from typing import Any

from django.db import migrations

NAMES = {
    "memories.services.background.upkeep.upkeep": "upkeep",
    "memories.services.console.runs.apply_run": "apply-compaction",
    "memories.services.console.runs.survey_run": "survey-compaction",
    "memories.services.conversations.summaries.summarise_job": "summarise",
    "memories.services.evict.second_opinion.give_second_opinion": "second-opinion",
    "memories.services.facts.residue.truncate_log_later": "truncate-log",
    "memories.services.shared_cache.discard_later": "discard-cached",
    "memories.services.transfer.background.give_up": "import",
}


def name_jobs(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("memories", "Job").objects.using(schema_editor.connection.alias)
    for path, name in NAMES.items():
        jobs.filter(handler=path).update(handler=name)


class Migration(migrations.Migration):
    dependencies = [("memories", "0001_initial")]

    operations = [migrations.RunPython(name_jobs)]

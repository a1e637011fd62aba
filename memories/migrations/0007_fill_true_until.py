from typing import Any
from django.db import migrations

# What the gates and reviewers recorded, without a judge's name, of a fact that was out of date.
OUTDATED = (
    "Superseded by a newer fact with the same key.",
    "Its expiry passed.",
    "A reviewer found it out of date.",
)


def fill_true_until(apps: Any, schema_editor: Any) -> None:
    facts = apps.get_model("memories", "Memory").objects.using(schema_editor.connection.alias)
    verdicts = apps.get_model("memories", "Verdict").objects.using(schema_editor.connection.alias).filter(action="evicted").order_by("pk")
    for pk in list(facts.filter(status="evicted", edited_into=None).values_list("pk", flat=True)):
        verdict = verdicts.filter(memory=pk).last()
        if verdict and (verdict.judge or verdict.reason in OUTDATED):
            fact = facts.get(pk=pk)
            successor = facts.filter(pk=fact.superseded_by_id).first()
            ended = successor.occurred_at or successor.created_at if successor else verdict.created_at
            facts.filter(pk=pk).update(true_until=min(ended, fact.expires_at or ended))


class Migration(migrations.Migration):
    dependencies = [("memories", "0006_true_until")]

    operations = [migrations.RunPython(fill_true_until)]

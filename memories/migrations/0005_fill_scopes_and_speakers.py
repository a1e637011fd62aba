from typing import Any
from django.db import migrations
from django.db.models import Count, Max

from memories.models.identity import SCOPE_FIELDS, Group, quotation_digest, scope_in, variant_of


def fill_scopes(apps: Any, schema_editor: Any) -> None:
    facts = apps.get_model("memories", "Memory").objects.using(schema_editor.connection.alias)
    for pk, metadata in list(facts.filter(metadata__has_any_keys=SCOPE_FIELDS).values_list("pk", "metadata")):
        scope = scope_in(metadata)
        facts.filter(pk=pk).update(scope=scope, variant=variant_of(Group(scope), None))


def fill_speakers(apps: Any, schema_editor: Any) -> None:
    """Otherwise a named speaker's next message could not supersede what was captured from their last."""
    facts = apps.get_model("memories", "Memory").objects.using(schema_editor.connection.alias)
    reviews = apps.get_model("memories", "Review").objects.using(schema_editor.connection.alias)
    by_fact = apps.get_model("memories", "Capture").objects.using(schema_editor.connection.alias).values_list("memory")
    names = by_fact.annotate(name=Max("message__name"), names=Count("message__name", distinct=True))
    for pk, name, _ in list(names.filter(name__gt="", names=1)):
        fact = facts.get(pk=pk)
        fact.speaker = name.strip()[:200]
        reviews.filter(other=fact, cause=fact.digest).update(cause=quotation_digest(fact))
        fact.digest, fact.variant = quotation_digest(fact), variant_of(Group(fact.scope, fact.speaker), None)
        fact.save(update_fields=["speaker", "digest", "variant"])


class Migration(migrations.Migration):
    dependencies = [("memories", "0004_scopes_and_kinds")]

    operations = [migrations.RunPython(fill_scopes), migrations.RunPython(fill_speakers)]

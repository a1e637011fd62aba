from typing import Any
from itertools import islice

from django.db import migrations

from memories.models.spellings import write_spellings


def fill_spellings(apps: Any, schema_editor: Any) -> None:
    facts = apps.get_model("memories", "Memory").objects.using(schema_editor.connection.alias)
    rows = facts.only("owner", "speaker", "lead_in", "text").iterator()
    while chunk := list(islice(rows, 1_000)):
        write_spellings(chunk, schema_editor.connection)


class Migration(migrations.Migration):
    dependencies = [("memories", "0008_spellings")]

    operations = [migrations.RunPython(fill_spellings)]

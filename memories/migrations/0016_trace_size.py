from typing import Any

from django.db import migrations, models
from django.db.models.functions import Cast, Length


def fill_sizes(apps: Any, schema_editor: Any) -> None:
    traces = apps.get_model("memories", "Trace").objects.using(schema_editor.connection.alias)
    traces.update(size=200 + Length("state") + Length("selected") + Length(Cast("options", models.TextField())))


class Migration(migrations.Migration):
    dependencies = [("memories", "0015_message_extras")]

    operations = [
        migrations.RemoveIndex(model_name="trace", name="memories_traces_of_space"),
        migrations.AddField(
            model_name="trace",
            name="size",
            field=models.IntegerField(default=0, help_text="Roughly, in bytes."),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["space", "id", "size"], name="memories_traces_of_space"),
        ),
        migrations.RunPython(fill_sizes, migrations.RunPython.noop),
    ]

import memories.models.fields
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0002_job_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="owner",
            name="teammates",
            field=memories.models.fields.JSONField(
                default=list, help_text="Primary keys of the users that its selects also read."
            ),
        ),
    ]

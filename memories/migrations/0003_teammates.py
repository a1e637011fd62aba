import memories.models.fields
from django.db import migrations, models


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
        migrations.AlterField(
            model_name="conversation",
            name="removals",
            field=models.BigIntegerField(default=0, help_text="Goes up whenever text is removed from it."),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="revision",
            field=models.BigIntegerField(
                default=0, help_text="Goes up with every change to the conversation."
            ),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="summary_revision",
            field=models.BigIntegerField(
                default=0, help_text="The user's revision when the summary was written."
            ),
        ),
    ]

import django.core.serializers.json
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import memories.models.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=memories.models.fields.ordered_uuid,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("public_id", models.CharField(max_length=200, verbose_name="conversation id")),
                ("session_id", models.CharField(blank=True, max_length=200)),
                ("title", models.TextField(blank=True)),
                ("metadata", memories.models.fields.JSONField(blank=True, default=dict)),
                (
                    "token_threshold",
                    models.PositiveIntegerField(blank=True, help_text="Empty: the space's.", null=True),
                ),
                ("archived", models.BooleanField(default=False)),
                ("message_count", models.IntegerField(default=0)),
                (
                    "instruction_count",
                    models.IntegerField(default=0, help_text="The system messages that it opens with."),
                ),
                ("total_tokens", models.BigIntegerField(default=0)),
                ("summary", models.TextField(blank=True)),
                (
                    "summary_writer",
                    models.CharField(blank=True, help_text="A model, or how else it came.", max_length=200),
                ),
                (
                    "summary_revision",
                    models.BigIntegerField(default=0, help_text="Its user's, when it was written."),
                ),
                (
                    "summarised_count",
                    models.IntegerField(default=0, help_text="The summary covers this many messages."),
                ),
                ("summarised_tokens", models.BigIntegerField(default=0)),
                ("last_summarised_id", models.CharField(blank=True, max_length=200)),
                ("revision", models.BigIntegerField(default=0, help_text="Moves with every change.")),
                ("removals", models.BigIntegerField(default=0, help_text="Moves when text is taken out.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "updated_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="last activity"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=memories.models.fields.ordered_uuid,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("text", models.TextField()),
                ("digest", models.CharField(max_length=32)),
                (
                    "status",
                    models.CharField(
                        choices=[("active", "Active"), ("evicted", "Evicted"), ("rejected", "Rejected")],
                        default="active",
                        max_length=8,
                    ),
                ),
                ("pinned", models.BooleanField(default=False)),
                ("key", models.CharField(blank=True, max_length=512)),
                ("tags", memories.models.fields.JSONField(blank=True, default=list)),
                ("metadata", memories.models.fields.JSONField(blank=True, default=dict)),
                ("source", models.CharField(blank=True, max_length=512)),
                ("durability", models.FloatField(blank=True, null=True)),
                ("eviction_score", models.FloatField(blank=True, null=True)),
                (
                    "review",
                    models.CharField(blank=True, help_text="Why a person should look.", max_length=200),
                ),
                (
                    "compacted_by",
                    models.CharField(
                        blank=True,
                        help_text="The judge and threshold that last compared it with the store.",
                        max_length=200,
                    ),
                ),
                ("occurred_at", models.DateTimeField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "position",
                    models.BigIntegerField(default=0, help_text="The order in which its user said it."),
                ),
                ("revision", models.BigIntegerField(default=0)),
                (
                    "edited_into",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        help_text="The next version of this fact. Forgetting that forgets this too.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        help_text="The fact that evicted this one.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "suspected_by",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        help_text="A newer fact that may supersede this one.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "twin",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        help_text="An older fact that this one restates.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
            },
        ),
        migrations.CreateModel(
            name="LoginAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "account",
                    models.CharField(
                        db_index=True, help_text="A keyed hash of the name typed.", max_length=64
                    ),
                ),
                ("address", models.CharField(db_index=True, max_length=64)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Owner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id", models.CharField(max_length=200)),
                ("revision", models.BigIntegerField(default=0)),
                ("messages_revision", models.BigIntegerField(default=0)),
                ("active_count", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Space",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=64, unique=True)),
                (
                    "write_threshold",
                    models.FloatField(
                        default=0.6,
                        help_text="The durability that a fact needs to be stored.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                    ),
                ),
                (
                    "evict_threshold",
                    models.FloatField(
                        default=0.6,
                        help_text="The eviction score at which a fact is evicted. From half of it, the fact is flagged.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                    ),
                ),
                (
                    "min_score",
                    models.FloatField(
                        blank=True,
                        help_text="The relevance that a fact needs to be selected. Empty: the built-in floor.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="minimum score",
                    ),
                ),
                (
                    "summary_threshold",
                    models.PositiveIntegerField(
                        blank=True,
                        default=4000,
                        help_text="Tokens past which a conversation is summarised. Empty: never.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "max_sessions",
                    models.PositiveIntegerField(
                        default=50,
                        help_text="Open conversations a user may have before the least recently used is archived.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Delete conversations that have been idle for this many days. Empty: keep them.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("corrections_revision", models.BigIntegerField(default=0, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Features",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="features",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("version", models.CharField(max_length=64)),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.CharField(max_length=200, verbose_name="message id")),
                ("position", models.IntegerField(help_text="From 0, without gaps.")),
                (
                    "turn",
                    models.IntegerField(
                        help_text="The position of the user's latest message, or -1 before any."
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("system", "System"),
                            ("developer", "Developer"),
                            ("user", "User"),
                            ("assistant", "Assistant"),
                            ("tool", "Tool"),
                        ],
                        max_length=9,
                    ),
                ),
                ("content", memories.models.fields.JSONField(blank=True, null=True)),
                ("name", models.TextField(blank=True)),
                ("tool_calls", memories.models.fields.JSONField(blank=True, null=True)),
                ("tool_call_id", models.TextField(blank=True)),
                ("metadata", memories.models.fields.JSONField(blank=True, default=dict)),
                ("timestamp", models.DateTimeField()),
                ("tokens", models.IntegerField()),
                (
                    "masked",
                    models.IntegerField(default=0, help_text="How many credentials were masked in it."),
                ),
                (
                    "withheld",
                    memories.models.fields.JSONField(
                        blank=True,
                        default=list,
                        help_text="Digests of its sentences that restate a forgotten fact.",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="memories.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Capture",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="captures",
                        to="memories.memory",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="captures",
                        to="memories.message",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PassageRemoval",
            fields=[
                (
                    "owner",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memories.owner",
                    ),
                ),
                ("revision", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="memory",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="memories",
                to="memories.owner",
            ),
        ),
        migrations.CreateModel(
            name="Fingerprint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", models.CharField(max_length=64)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fingerprints",
                        to="memories.owner",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="conversation",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="conversations",
                to="memories.owner",
            ),
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("part", models.SmallIntegerField()),
                ("text", models.TextField()),
                ("version", models.CharField(blank=True, max_length=64)),
                ("data", models.BinaryField(null=True)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="memories.message",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="memories.owner",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("stale", "Stale"),
                            ("duplicate", "Duplicate"),
                            ("borderline", "Borderline"),
                            ("unreadable", "Unreadable"),
                        ],
                        max_length=10,
                    ),
                ),
                ("cause", models.CharField(blank=True, help_text="Digest of the other text.", max_length=32)),
                ("score", models.FloatField(null=True)),
                ("threshold", models.FloatField(null=True)),
                ("reason", models.CharField(max_length=200)),
                ("settled_in", models.UUIDField(help_text="The change that settled it.", null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="memories.memory",
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews_caused",
                        to="memories.memory",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RequestCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("endpoint", models.CharField(max_length=200)),
                ("status", models.SmallIntegerField()),
                ("within_ms", models.IntegerField(help_text="The upper bound of the histogram's bucket.")),
                ("count", models.BigIntegerField(default=0)),
                ("ms", models.FloatField(default=0)),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="request_counts",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="owner",
            name="space",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="owners",
                to="memories.space",
            ),
        ),
        migrations.AddField(
            model_name="memory",
            name="space",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="memories",
                to="memories.space",
            ),
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("operator", "Operator"), ("viewer", "Viewer")],
                        default="operator",
                        max_length=8,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memory_memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=memories.models.fields.ordered_uuid,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("handler", models.CharField(max_length=200)),
                (
                    "key",
                    models.CharField(
                        help_text="Jobs that share a key never wait or run together.", max_length=200
                    ),
                ),
                ("payload", memories.models.fields.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=8,
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="When it may start or, once running, when its claim lapses.",
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("done", models.IntegerField(default=0)),
                ("total", models.IntegerField(default=0)),
                ("result", memories.models.fields.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="memories.owner",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("durable", models.BooleanField()),
                ("actor", models.CharField(max_length=255)),
                ("change_id", models.UUIDField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="correction",
                        to="memories.memory",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="corrections",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="conversation",
            name="space",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="conversations",
                to="memories.space",
            ),
        ),
        migrations.CreateModel(
            name="CompactionRun",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=memories.models.fields.ordered_uuid,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("actor", models.CharField(max_length=255)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("surveying", "Judging"),
                            ("proposed", "Dry run"),
                            ("applying", "Applying"),
                            ("applied", "Applied"),
                            ("undone", "Undone"),
                        ],
                        default="surveying",
                        max_length=9,
                    ),
                ),
                ("job_id", models.UUIDField(null=True)),
                ("judged", models.IntegerField(default=0)),
                ("evicted", models.IntegerField(default=0)),
                ("flagged", models.IntegerField(default=0)),
                (
                    "is_braked",
                    models.BooleanField(
                        default=False, help_text="It would evict too much, so it only flags."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("proposals", memories.models.fields.JSONField(default=list)),
                ("plan", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="compaction_runs",
                        to="memories.owner",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="compaction_runs",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("prefix", models.CharField(editable=False, max_length=16, unique=True)),
                ("hashed", models.CharField(editable=False, max_length=64, unique=True)),
                ("user_id", models.CharField(blank=True, max_length=200, verbose_name="bound to user")),
                (
                    "granted_users",
                    memories.models.fields.JSONField(
                        blank=True, default=list, help_text="Other users that a bound key may read."
                    ),
                ),
                ("read_only", models.BooleanField(default=False)),
                (
                    "rate_limit",
                    models.PositiveIntegerField(
                        default=2000,
                        help_text="Requests a second.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(2000),
                        ],
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "space",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="memories.space"
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                (
                    "gate",
                    models.CharField(
                        choices=[("write", "Write"), ("retrieve", "Retrieve"), ("evict", "Evict")],
                        max_length=8,
                    ),
                ),
                ("requests", models.BigIntegerField(default=0)),
                ("ms", models.FloatField(default=0)),
                ("judge_calls", models.BigIntegerField(default=0)),
                ("judge_tokens", models.BigIntegerField(default=0)),
                ("prompt_tokens", models.BigIntegerField(default=0)),
                (
                    "saved_tokens",
                    models.BigIntegerField(
                        default=0, help_text="Against sending every active fact each time."
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="memories.owner",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="memories.space",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "tallies",
            },
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("memory_id", models.UUIDField()),
                ("revision", models.BigIntegerField()),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tombstones",
                        to="memories.owner",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.CharField(max_length=255)),
                ("state", models.TextField(help_text="As text or as JSON, with secrets masked.")),
                (
                    "is_cut",
                    models.BooleanField(default=False, help_text="Only the end of a long state is kept."),
                ),
                ("options", memories.models.fields.JSONField(default=dict)),
                (
                    "selected",
                    models.TextField(help_text="`id:score` for each fact, best first, separated by spaces."),
                ),
                (
                    "also_from",
                    memories.models.fields.JSONField(
                        help_text="The other users whose facts it read.", null=True
                    ),
                ),
                ("dropped", models.IntegerField()),
                ("prompt_tokens", models.IntegerField()),
                ("degraded", models.BooleanField(default=False)),
                ("ms", models.FloatField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="traces",
                        to="memories.owner",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="traces",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("stored", "Stored"),
                            ("rejected", "Rejected"),
                            ("secret", "Secret"),
                            ("updated", "Updated"),
                            ("pinned", "Pinned"),
                            ("unpinned", "Unpinned"),
                            ("evicted", "Evicted"),
                            ("flagged", "Flagged"),
                            ("kept", "Kept"),
                            ("restored", "Restored"),
                        ],
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField()),
                ("score", models.FloatField(null=True)),
                ("threshold", models.FloatField(null=True)),
                ("judge", models.CharField(blank=True, max_length=200)),
                ("actor", models.CharField(max_length=255)),
                ("other_id", models.UUIDField(help_text="The fact it was compared with.", null=True)),
                (
                    "change_id",
                    models.UUIDField(db_index=True, help_text="Shared by the verdicts of one action."),
                ),
                (
                    "before",
                    memories.models.fields.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        help_text="Earlier values, for undoing it.",
                        null=True,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="verdicts",
                        to="memories.memory",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="verdicts",
                        to="memories.owner",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="verdicts",
                        to="memories.space",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "position"), name="memories_message_order"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "public_id"), name="memories_one_message"
            ),
        ),
        migrations.AddConstraint(
            model_name="capture",
            constraint=models.UniqueConstraint(fields=("message", "memory"), name="memories_one_capture"),
        ),
        migrations.AddConstraint(
            model_name="fingerprint",
            constraint=models.UniqueConstraint(fields=("owner", "value"), name="memories_one_fingerprint"),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(fields=["owner", "id"], name="memories_passages_of_user"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(
                fields=("memory", "kind", "cause"), name="memories_one_review"
            ),
        ),
        migrations.AddConstraint(
            model_name="requestcount",
            constraint=models.UniqueConstraint(
                fields=("space", "endpoint", "status", "within_ms"), name="memories_one_request_count"
            ),
        ),
        migrations.AddConstraint(
            model_name="owner",
            constraint=models.UniqueConstraint(fields=("space", "user_id"), name="memories_one_owner"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "revision"], name="memories_catch_up"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "position"], name="memories_in_order"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "status", "created_at", "id"], name="memories_of_user"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["space", "status", "created_at", "id"], name="memories_of_space"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("key__gt", "")), fields=["owner", "status", "key"], name="memories_keyed"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("durability__isnull", False)),
                fields=["space", "status", "durability", "owner", "created_at", "id"],
                name="memories_durability",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("eviction_score__isnull", False)),
                fields=["space", "status", "eviction_score", "owner", "created_at", "id"],
                name="memories_eviction_score",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(condition=models.Q(("pinned", True)), fields=["owner"], name="memories_pins"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("review__gt", "")), fields=["space"], name="memories_flagged"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("superseded_by__isnull", False)),
                fields=["superseded_by"],
                name="memories_superseded_by",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("suspected_by__isnull", False)),
                fields=["suspected_by"],
                name="memories_suspected_by",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("twin__isnull", False)), fields=["twin"], name="memories_twin"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("edited_into__isnull", False)),
                fields=["edited_into"],
                name="memories_edited_into",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)),
                fields=["expires_at"],
                name="memories_expires_at",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                fields=("owner", "digest", "key"), name="memories_no_duplicate"
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(("pinned", False), ("status", "active"), _connector="OR"),
                name="memories_pins_are_active",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("user", "space"), name="memories_one_membership"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "due_at"], name="memories_jobs_due"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["queued", "running"])),
                fields=("key", "state"),
                name="memories_one_job",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["owner", "updated_at", "id"], name="memories_chats_of_user"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["space", "updated_at", "id"], name="memories_chats_of_space"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("archived", False)),
                fields=["owner", "updated_at"],
                name="memories_open_chats",
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(fields=("owner", "public_id"), name="memories_one_chat"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["space", "day"], name="memories_tallies_of_space"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(fields=("owner", "day", "gate"), name="memories_one_tally"),
        ),
        migrations.AddIndex(
            model_name="tombstone",
            index=models.Index(fields=["owner", "revision"], name="memories_tombstones"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["space", "id"], name="memories_traces_of_space"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["owner", "id"], name="memories_traces_of_user"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("also_from__isnull", False)),
                fields=["space", "id"],
                name="memories_traces_shared",
            ),
        ),
        migrations.AddIndex(
            model_name="verdict",
            index=models.Index(fields=["space", "action", "created_at"], name="memories_verdicts"),
        ),
    ]

from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            name="OutboxEntry",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=64)),
                ("request", models.TextField()),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("due_at", models.DateTimeField(db_index=True, default=timezone.now)),
                ("refusals", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True, default="")),
            ],
            options={"db_table": "workyard_outbox"},
        ),
    ]

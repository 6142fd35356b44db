from django.db import migrations, models

# Too many are marked, which only costs a look at each. No allocation had task states before.
_MARK_FAILED = """
    UPDATE cluster_allocation SET failing_until = 9223372036854775807
    WHERE client_status = 'failed' AND desired_status = 'run' AND NOT superseded
"""


class Migration(migrations.Migration):
    dependencies = [("cluster", "0002_agreement")]

    operations = [
        migrations.AddField(
            model_name="allocation",
            name="failing_until",
            field=models.BigIntegerField(db_default=0, help_text="Until then its failures may be a stall."),
        ),
        migrations.AddIndex(
            model_name="allocation",
            index=models.Index(
                condition=models.Q(("failing_until__gt", 0)), fields=["failing_until"], name="allocation_failing"
            ),
        ),
        migrations.RunSQL(_MARK_FAILED, migrations.RunSQL.noop),
    ]

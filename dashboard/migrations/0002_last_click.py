from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastClick",
            fields=[
                ("browser", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("form", models.CharField(max_length=64)),
                ("location", models.TextField()),
                ("messages", models.TextField()),
                ("time", models.DateTimeField(db_index=True)),
            ],
        ),
    ]

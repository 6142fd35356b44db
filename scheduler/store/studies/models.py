from django.db import models

from cluster.models.stored import KeyField


class Study(models.Model):
    uuid = KeyField("ID", unique=True)
    kind = KeyField()
    title = models.TextField()
    user = models.TextField(help_text="Who asked. Empty without sign-in.")
    status = KeyField(default="pending")
    progress = models.FloatField(default=0)
    canceled = models.BooleanField(default=False)
    summary = models.TextField(default="", help_text="The result in a sentence, or why there is none.")
    index = models.BigIntegerField(help_text="Of the moment that it describes.")
    time = models.BigIntegerField(help_text="Likewise.")
    create_time = models.BigIntegerField()
    end_time = models.BigIntegerField(default=0)
    warnings = models.JSONField(default=list)
    question = models.TextField()
    result = models.TextField(default="")

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.title


class StudyPart(models.Model):
    """A piece of a study that has not ended. A worker holds it for a while, and renews that as long as it lives."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="parts")
    subject = models.TextField(help_text="What it looks at. Empty for the last, which joins what the others found.")
    attempts = models.IntegerField(default=0, help_text="Also tells one lease from the next.")
    leased_until = models.BigIntegerField(default=0)
    progress = models.FloatField(default=0)
    done = models.BooleanField(default=False)
    index = models.BigIntegerField(default=0, help_text="Of the moment that it read.")
    found = models.TextField(default="")

    def __str__(self) -> str:
        return f"Part {self.pk} of {self.study}"

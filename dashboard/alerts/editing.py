"""Changes to alert rules, for the API and the admin alike. Each commits with its line on the audit page."""

from django.db import transaction
from django.http import HttpRequest

from cluster.spec.admission.wording import duration
from cluster.transactions import write_lock
from dashboard.access.audit import note_access
from scheduler.alerts import rules
from scheduler.alerts.models import Rule


def save_rule(request: HttpRequest, rule: rules.AlertRule) -> Rule:
    rules.check_rule(rule)  # before the lock, as it may have to import Apprise
    with write_lock, transaction.atomic():
        before = Rule.objects.select_for_update().filter(name=rule.name).first()
        saved = rules.apply_rule(rule, request.build_absolute_uri("/"))
        if change := _change(before, saved):
            note_access(f"Alert rule {saved.name} {change}.", request.user.get_username())
        return saved


def delete_rule(request: HttpRequest, name: str) -> None:
    with write_lock, transaction.atomic():
        rules.delete_rule(name)
        note_access(f"Alert rule {name} was deleted.", request.user.get_username())


def _change(before: Rule | None, rule: Rule) -> str:
    """Of a URL it gives only the scheme."""
    after = f"after {duration(rule.after)}"
    scope = "all namespaces" if rule.namespace == "*" else f"namespace {rule.namespace}"
    if before is None:
        return f"was added (to {rule.scheme}://…, {after}, for {scope})"
    changes = {
        f"a new URL, {rule.scheme}://…": before.url != rule.url,
        f"now {after}": before.after != rule.after,
        f"now for {scope}": before.namespace != rule.namespace,
    }
    made = "; ".join(words for words, is_made in changes.items() if is_made)
    return made and f"was changed ({made})"

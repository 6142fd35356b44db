"""A record's sentence was worded for a reader of every namespace. For any other it is worded anew."""

from cluster import models
from cluster.spec.sight import is_confined
from scheduler.explain.diagnosis import diagnose, summary_of
from scheduler.store.records import accounts_in
from scheduler.store.snapshots import snapshot_at


def sentence_of(record: models.Record) -> str:
    if not is_confined():
        return record.summary
    accounts = accounts_in(record, snapshot_at(models.Ledger.read()).fleet)
    return summary_of([diagnose(account) for account in accounts])

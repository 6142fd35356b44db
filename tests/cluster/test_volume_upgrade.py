"""A job that an earlier release placed, with no look at its CSI volume, goes on running."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from cluster import models
from cluster.operations import open_cluster
from tests.support.builders import group, job, node
from tests.support.lab import EagerLab
from tests.support.storage import claims, csi_node, mount, reasons, register, user, volume


def as_the_release_left_it(lab, spec, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr("scheduler.engine.ask.Ask.mounts", ())
        lab.run(spec)
    for row in models.Allocation.objects.all():
        row.document = json.dumps({key: value for key, value in json.loads(row.document).items() if key != "Mounts"})
        row.holding = json.dumps(json.loads(row.holding)[:8])
        row.save()
    import_module("cluster.migrations.0005_volumes").note_mounts(apps, None)
    open_cluster()
    return [one["ID"] for one in lab.live(spec["ID"])]


@pytest.mark.parametrize("kind", ["service", "system"])
def test_no_evaluation_and_no_update_in_place_stops_it(db, monkeypatch, kind):
    lab, spec = EagerLab(), job("db", group(Volumes=mount("data")), kind=kind)
    lab.add_nodes([node("old")])
    [running] = as_the_release_left_it(lab, spec, monkeypatch)
    lab.put("/v1/job/db/evaluate", {})
    lab.run(spec | {"Priority": 60})
    lab.add_nodes([csi_node("new", dc="other") | {"SchedulingEligibility": "ineligible"}])
    register(lab, volume("data"))
    lab.run(spec | {"Priority": 70})
    assert [(one["ID"], one["JobVersion"]) for one in lab.live("db")] == [(running, 2)]
    assert lab.placement("db")["State"] == "placed"
    lab.check()


def test_it_holds_its_claim_once_the_volume_is_registered(db, monkeypatch):
    lab = EagerLab()
    lab.add_nodes([csi_node("n1")])
    running = as_the_release_left_it(lab, user("db", mount("data", per_alloc=True)), monkeypatch)
    register(lab, volume("data[0]"))
    assert claims(lab, "data[0]") == ([], running)
    taken = {"CSI volume data[0] has exhausted its available writer claims": 1}
    assert reasons(lab.plan(user("rival", mount("data[0]")))) == taken

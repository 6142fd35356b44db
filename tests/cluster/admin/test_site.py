import re
import threading

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission

from cluster import models
from cluster.transactions import write_lock
from tests.support.builders import group, job, node

MARKUP = "<i>x</i>"
SCHEDULED = (models.Job, models.Evaluation, models.Allocation)
EDITABLE = (models.Node, models.Quota, models.Namespace, models.NodePool, models.Ledger)


@pytest.fixture
def filled(lab):
    secretive = group(MARKUP, count=2, memory=5000)
    secretive["Tasks"][0] |= {"Env": {"KEY": "s3cret"}, "Config": {"image": "s3cret"}}
    lab.add_nodes([node("n1", meta={MARKUP: MARKUP}) | {"Name": MARKUP}])
    lab.quota("team", CPU=100, Devices=[{"Name": MARKUP, "Count": 1}])
    lab.run(job("web", secretive))


def pages_of(operator, model):
    urls = [operator.url(model, "changelist"), *(operator.url(model, "change", row.pk) for row in model.objects.all())]
    responses = [operator.client.get(url, follow=True) for url in urls]
    assert len(urls) > 1 and {response.status_code for response in responses} == {200}
    return [response.text for response in responses]


def test_pages_show_names_as_text_and_no_secret_or_inline_code(filled, operator):
    for page in (page for model in (*SCHEDULED, *EDITABLE) for page in pages_of(operator, model)):
        assert "pw-header" in page
        assert not re.search(rf"s3cret|{MARKUP}|<style|\sstyle=|\son[a-z]+=|<script(?![^>]*src=)", page)


def test_a_filter_cannot_search_a_jobs_document(filled, operator):
    url = operator.url(models.Job, "changelist")
    assert operator.client.get(url, {"document__contains": "s3cret"}).status_code == 400


@pytest.mark.parametrize("model", SCHEDULED)
def test_what_the_scheduler_owns_cannot_be_changed(filled, operator, model):
    pk = model.objects.first().pk
    for url in (operator.url(model, "add"), operator.url(model, "change", pk), operator.url(model, "delete", pk)):
        assert operator.client.post(url, {"post": "yes"}).status_code == 403


def test_a_mirror_shows_its_values_and_why_they_cannot_be_changed(filled, operator):
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    for model in EDITABLE:
        for page in pages_of(operator, model):
            assert "mirrors the Nomad at http://nomad.example:4646" in page and 'name="_save"' not in page
        assert operator.client.post(operator.url(model, "change", model.objects.first().pk)).status_code == 403
    assert re.search(r'name="memory_mb" value="8192"[^>]* disabled', pages_of(operator, models.Node)[1])
    assert operator.client.post(operator.url(models.Node, "upload")).status_code == 403
    models.Ledger.objects.update(mirror_of="")


def test_uploading_takes_the_permission_to_change_too(operator, admin_user):
    admin_user.is_superuser = False
    admin_user.save()
    admin_user.user_permissions.set(Permission.objects.filter(codename="add_node"))
    assert operator.client.get(operator.url(models.Node, "upload")).status_code == 403


def test_a_post_holds_the_write_lock_before_its_view_opens_a_transaction(operator, monkeypatch):
    def lock_is_free():
        if free := write_lock.acquire(blocking=False):
            write_lock.release()
        seen.append(free)

    def view(*args, **kwargs):
        other = threading.Thread(target=lock_is_free)
        other.start()
        other.join()
        return real(*args, **kwargs)

    seen, model_admin = [], admin.site.get_model_admin(models.Quota)
    real = model_admin.changeform_view
    monkeypatch.setattr(model_admin, "changeform_view", view)
    assert not operator.add(models.Quota, name="team")
    assert seen == [True, False]  # while the form is shown, and while it is saved


def test_a_canceled_evaluation_gives_its_reason(filled, lab, operator):
    lab.put("/v1/job/web/evaluate", {})
    lab.settle()
    canceled = models.Evaluation.objects.get(status="canceled")
    assert "5000 MB" in operator.client.get(operator.url(models.Evaluation, "change", canceled.pk)).text

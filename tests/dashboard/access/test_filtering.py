import pytest

from tests.support.builders import group, job, node

TASK = "TaskGroups.0.Tasks.0"


@pytest.mark.parametrize(("role", "matches"), [("viewer", 0), ("submitter", 1)])
def test_a_filter_tells_a_viewer_nothing_that_is_hidden(lab, caller, role, matches):
    app = group()
    app["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    lab.add_nodes([node("n1")])
    lab.run(job("web", app))
    client = caller(role)
    for route, text in [
        ("jobs", f'{TASK}.Env.PASSWORD matches "^h"'),
        ("jobs", "any TaskGroups as g { any g.Tasks as t { image in t.Config } }"),
        ("allocations", f"Job.{TASK}.Env.PASSWORD == hunter2"),
        ("job/web/allocations", f'"/Job/{TASK.replace(".", "/")}/Env" is not empty'),
    ]:
        assert len(client.get(f"/v1/{route}", {"filter": text}).json()) == matches, text
    assert len(client.get("/v1/allocations", {"filter": f"Job.{TASK}.Driver == docker"}).json()) == 1

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cluster.models import Node, Quota
from tests.support.builders import node

QUOTA_HCL = 'name = "team"\r\nlimit {\r\n  region = "global"\r\n  region_limit {\r\n    cpu = 2500\r\n  }\r\n}\r\n'


def upload(operator, model, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return operator.client.post(operator.url(model, "upload"), {"file": SimpleUploadedFile("f", data)}, follow=True)


def test_uploaded_nodes_are_added_or_replace_those_with_their_id(lab, operator):
    lab.add_nodes([node("n1")])
    assert "1 added, 1 replaced" in upload(operator, Node, [node("n1", cpu=9000), node("n2")]).text
    assert {one.name: one.usable_cpu for one in Node.where()} == {"n1": 9000, "n2": 4000}


def test_a_quota_in_hcl_as_windows_saves_it(operator):
    upload(operator, Quota, QUOTA_HCL.encode("utf-8-sig"))
    assert Quota.find(name="team").limit_in("global").cpu == 2500


@pytest.mark.parametrize(
    ("model", "content", "complaint"),
    [
        (Node, [node("n1"), node("n2", dc="")], "Node 'n2': Datacenter is missing"),
        (Node, [node("n1"), node("n2", cpu="lots")], "Nodes[1].NodeResources.Cpu.CpuShares must be an integer"),
        (Node, [{"ID": "a", "Name": "n1", "Datacenter": "dc1"}], "has no NodeResources"),
        (Node, b'{\n"Nodes": [,]}', "line 2"),
        (Quota, [{"Name": "good"}, {"Name": "not good"}], "invalid name"),
        (Quota, [{"Name": "twice"}, {"Name": "twice"}], "same Name"),
        (Quota, QUOTA_HCL.replace("cpu", "cpus").encode(), 'Did you mean "cpu"?'),
        (Quota, QUOTA_HCL.encode("utf-16"), "not UTF-8"),
        (Quota, b"", "empty"),
    ],
)
def test_a_file_with_a_fault_stores_nothing(operator, model, content, complaint):
    assert complaint in upload(operator, model, content).context["form"].errors["file"][0]
    assert not model.objects.exists()


@pytest.mark.parametrize(
    ("model", "content", "caveat"),
    [
        (Node, node("n1", memory=None), "has no memory to offer"),
        (Quota, {"Name": "team", "Limits": [{"RegionLimit": {"Memory": 100}}]}, "limits nothing"),
        (Quota, QUOTA_HCL.replace("global", "Global").encode(), "and none for jobs in"),
    ],
)
def test_a_valid_file_that_is_unlikely_to_be_meant_gets_a_warning(operator, model, content, caveat):
    assert caveat in upload(operator, model, content).text
    assert model.objects.count() == 1

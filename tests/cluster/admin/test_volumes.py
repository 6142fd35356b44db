from cluster import models
from tests.support.builders import node, node_id
from tests.support.storage import csi_node, mount, plugin, register, user, volume

MODES = {"access_modes": "single-node-writer", "attachment_modes": "file-system"}


def test_a_plugin_and_a_volume_from_the_forms_place_a_waiting_job(lab, operator):
    lab.add_nodes([node("n1"), node("n2")])
    lab.run(user("db", mount("data")))
    fields = {"source": "data", "plugin_id": "ebs", "topologies": "\ufeffzone = a\r\n", **MODES}
    assert "no CSI plugin named: ebs" in str(operator.add(models.Volume, **fields))
    assert not operator.edit(models.Node, "n1", csi_plugins="ebs=Healthy, 25 volumes, zone=b")
    assert not operator.edit(models.Node, "n2", csi_plugins="ebs=healthy, zone=a, rack=1")
    assert not operator.add(models.Volume, **fields)
    lab.settle()
    assert lab.where("db") == ["n2"]
    assert lab.get("/v1/plugin/csi/ebs")["Nodes"][node_id("n1")]["NodeInfo"]["MaxVolumes"] == 25
    assert "exists already" in str(operator.add(models.Volume, **fields))
    assert "volume in use" in operator.delete(models.Volume, "data")


def test_a_line_that_is_left_alone_keeps_its_detail_and_a_wrong_one_is_named(lab, operator):
    lab.add_nodes([csi_node("n1", plugin(zone="a"))])
    register(lab, volume("data", within=[{"zone": "a"}]))
    before = models.Node.find(name="n1").csi_node_plugins
    assert not operator.edit(models.Node, "n1", node_class="big")
    assert models.Node.find(name="n1").csi_node_plugins == before
    assert "key=value" in str(operator.edit(models.Node, "n1", csi_plugins="ebs=healthy, a"))
    assert not operator.edit(models.Volume, "data", topologies="zone=a\nzone=b", **MODES)
    assert models.Volume.find(name="data").zones == "zone=a or zone=b"

from tests.support.storage import csi_node, mount, plugin, register, user, volume

ODD = "<blink>/da ta[x"


def test_a_job_leads_to_its_volume_which_names_who_holds_it_and_who_waits(lab, visitor):
    lab.add_nodes([csi_node("n1", plugin(max_volumes=5, zone="a"))])
    register(lab, volume(ODD, within=[{"zone": "a"}]), volume("far", within=[{"zone": "c"}]))
    for name in ("old", "new"):
        lab.run(user(name, mount(ODD)))
    page = visitor.open(next(url for url, label in visitor.open("/jobs/default/new").links if label == ODD))
    assert f"{ODD} is claimed by old on n1. 1 job that asks for it is stuck." in page.text
    assert "1 of 5 attached" in page.text
    assert {"new", "old.app[0]", "n1"} <= {label for _, label in page.links}
    listing = visitor.open("/volumes")
    assert "No node in zone=c takes work and has a healthy plugin ebs." in listing.text
    assert "far" not in [label for _, label in visitor.open("/volumes?q=BLINK").links]
    assert not any(tag == "blink" for one in (page, listing) for tag, _ in one.elements)

from tests.support.builders import group, job, node


def test_scale_status_counts_each_groups_live_allocations(lab):
    lab.add_nodes([node("n1")])
    lab.run(job("web", group("app", count=3), group("cache"), group("huge", memory=10_000)))
    lab.report([one for one in lab.live("web") if one["TaskGroup"] == "app"][:1], "complete")
    groups = lab.get("/v1/job/web/scale")["TaskGroups"]
    counts = {name: (one["Desired"], one["Placed"], one["Running"]) for name, one in groups.items()}
    assert counts == {"app": (3, 2, 2), "cache": (1, 1, 1), "huge": (1, 0, 0)}

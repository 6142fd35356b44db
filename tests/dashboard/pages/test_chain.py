import json

from tests.support.builders import constraint, group, job, node, node_id

CHAIN = "/jobs/default/cache/evaluations"


def rows_of(page):
    return [one["id"].removeprefix("e-") for _, one in page.elements if one.get("id", "").startswith("e-")]


def test_links_are_put_in_words_and_the_live_one_is_marked(lab, stuck, visitor):
    lab.run(stuck)
    first, canceled, second, live = (one["ID"] for one in lab.evals("cache"))
    page = visitor.open(CHAIN)
    assert rows_of(page) == [live, second, canceled, first]
    assert page.value("id", **{"class": "live"}) == f"e-{live}"
    for words in (f"blocked by {canceled[:8]}", f"canceled for {live[:8]}", f"blocked by {live[:8]}"):
        assert words in page.text
    assert page.html.count("marker-end") == 3
    assert "Dimension exhausted on 1 node: memory" in page.text


def test_an_evaluation_that_placed_only_some_never_reads_as_a_success(lab, visitor):
    lab.add_nodes([node("n1", memory=1000)])
    lab.run(job("cache", group(count=5, memory=400)))
    for url in (CHAIN, "/evaluations?result=fell+short"):
        text = visitor.open(url).text
        assert "Placed 2, could not place 3" in text
    assert "No evaluation matches" in visitor.open("/evaluations?result=succeeded").text


def test_repeats_are_folded_and_can_all_be_reached(lab, stuck, visitor):
    for _ in range(50):
        lab.run(stuck)
    folded = visitor.open(CHAIN)
    assert len(rows_of(folded)) == 5
    assert "98 more like those above" in folded.text

    unfolded = visitor.open(folded.link("Unfold"))
    older = visitor.open(unfolded.link("Older evaluations"))
    reached = {*rows_of(folded), *rows_of(unfolded), *rows_of(older)}
    assert reached == {one["ID"] for one in lab.evals("cache")}


def test_a_change_of_reason_is_not_folded_away(lab, stuck, visitor):
    for version in [stuck] * 5 + [job("cache", group(cpu=99_999))] + [stuck] * 5:
        lab.run(version)
    assert "Dimension exhausted on 3 nodes: cpu" in visitor.open(CHAIN).text


def test_it_names_who_caused_it(lab, stuck, signed_in):
    visitor = signed_in("submitter")
    visitor.post(visitor.review("/jobs/default/cache", "Lower memory").url)
    assert "by a-submitter" in visitor.open(CHAIN).text


def test_a_chain_outlives_its_job_and_its_nodes(lab, stuck, visitor):
    first = lab.evals("cache")[0]["ID"]
    lab.put(f"/v1/node/{node_id('fast')}/purge")
    lab.settle()
    assert "fast (removed) Needs 2048 MB" in visitor.open(f"/evaluations/{first}").text
    lab.stop("cache", purge=True)
    page = visitor.open(CHAIN)
    assert "Only what happened to it is kept" in page.text
    assert first in rows_of(page)


def test_an_update_that_stops_a_system_job_everywhere_says_so(lab, visitor):
    lab.add_nodes([node(name, node_class="old") for name in "ab"])
    lab.run(job("agent", kind="system", Constraints=[constraint("${node.class}", "=", "old")]))
    mistyped = job("agent", kind="system", Constraints=[constraint("${node.class}", "=", "odl")])
    assert "2 to stop" in visitor.post("/submit", {"source": json.dumps(mistyped)}).text
    assert "Stopped 2" in visitor.open(f"/evaluations/{lab.run(mistyped)['ID']}").text

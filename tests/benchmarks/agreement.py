"""How often a mirror agrees with real Nomad on random failures: one job at a time, then in a cluster that churns.

python -m tests.benchmarks.agreement [--preempt] [--version 1.9.7]
"""

import argparse
import random
import time
from collections import Counter

from tests.conformance.probes import SEED, populate, wide_probe
from tests.support.builders import node_id
from tests.support.clusters import ApiError, eventually, nomad, placewise

RESULTS = ("Agrees", "Partly", "Differs", "Skipped")


def tally(source, mirror):
    """Once every failure has been looked at."""

    def counted():
        failures = [one for one in source.get("/v1/evaluations?status=complete") if one.get("FailedTGAllocs")]
        found = mirror.get("/v1/mirror")["Agreement"]
        return sum(found[result] for result in RESULTS) >= len(failures) and found

    return eventually(counted, "the comparisons", 30, 0.1)


def probe(rng, name):
    return {**wide_probe(rng, ("service", "service", "batch", "system", "sysbatch")), "ID": name, "Name": name}


def one_at_a_time(source, mirror, rng, jobs):
    for number in range(jobs):
        name = f"calm-{number}"
        try:
            source.run(probe(rng, name))
        except ApiError:  # too new for this Nomad
            continue
        tally(source, mirror)
        source.stop(name)
        source.report([one for one in source.allocs(name) if one["ClientStatus"] == "pending"], "complete")
        source.settle()


def churning(source, mirror, rng, jobs):
    """Jobs come, change and go, allocations end, and nodes come and go, with no wait for the mirror."""
    names = [f"busy-{number}" for number in range(12)]
    kinds = {name: probe(rng, name)["Type"] for name in names}
    nodes = [one["Name"] for one in source.get("/v1/nodes")]
    for _ in range(jobs):
        name, other, luck = rng.choice(names), rng.choice(names), rng.random()
        try:
            source.submit({**wide_probe(rng, (kinds[name],)), "ID": name, "Name": name})
            if luck < 0.5:
                allocations = [one for one in source.allocs(other) if one["ClientStatus"] in ("pending", "running")]
                source.report([one for one in allocations if one["DesiredStatus"] != "run"], "complete")
                source.report(source.live(other), rng.choice(["running", "running", "failed"]), healthy=True)
            elif luck < 0.65:
                source.call("DELETE", f"/v1/job/{other}?purge={str(luck < 0.55).lower()}")
            elif luck < 0.7:
                eligibility = {"Eligibility": rng.choice(["eligible", "ineligible"])}
                source.put(f"/v1/node/{node_id(rng.choice(nodes))}/eligibility", eligibility)
            elif luck < 0.72:
                source.put(f"/v1/node/{node_id(nodes.pop())}/purge")
        except ApiError:
            continue
        time.sleep(rng.expovariate(4))
    for name in names:  # some keep Nomad's scheduler busy for good
        source.call("DELETE", f"/v1/job/{name}")
    source.settle()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--version", default="", help="of Nomad, if an old one")
    parser.add_argument("--preempt", action="store_true", help="for every type of job")
    options = parser.parse_args()
    rng, before = random.Random(SEED), Counter()
    with nomad(version=options.version) as source:
        populate(source, "wide")
        if options.preempt:
            preemption = {f"{kind}SchedulerEnabled": True for kind in ("System", "SysBatch", "Batch", "Service")}
            source.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": preemption})
        with placewise("--follow", source.url) as mirror:
            eventually(lambda: not mirror.get("/v1/mirror")["Stale"], "the first sync")
            for run in (None, one_at_a_time, churning):
                if run:
                    run(source, mirror, rng, options.jobs)
                found = tally(source, mirror)
                total = Counter({result: found[result] for result in RESULTS})
                if run:
                    print(run.__name__, ", ".join(f"{total[result] - before[result]} {result}" for result in RESULTS))
                before = total
            for one in found["Disagreements"]:
                print(one["JobID"], source.get(f"/v1/evaluation/{one['EvalID']}")["Type"], one["Text"])


if __name__ == "__main__":
    main()

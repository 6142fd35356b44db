"""Why an allocation got its node."""

from cluster.spec.allocation import Allocation
from cluster.spec.standing import counted
from scheduler.engine.fleet import Fleet
from scheduler.explain.answers import Choice, RankedNode

_ADVANTAGES = {
    "binpack": "it suits the packing algorithm better",
    "job-anti-affinity": "it had fewer of this group already",
    "node-reschedule-penalty": "the allocation had not failed there",
    "node-affinity": "it meets more of the job's affinities",
    "devices": "its devices meet more of the job's affinities",
    "allocation-spread": "it evens out the spread",
    "preemption": "it takes lesser evictions",
}


def choice_of(allocation: Allocation, fleet: Fleet) -> Choice:
    metrics, name = allocation.metrics, allocation.node_name
    ranked = [
        RankedNode(scored.node_id, node.name if node else scored.node_id, scored.norm_score, scored.scores)
        for scored in (metrics and metrics.score_meta_data) or []
        for node in [fleet.node(scored.node_id)]
    ]
    winner = next((scored for scored in ranked if scored.id == allocation.node_id), None)
    second = next((scored for scored in ranked if scored is not winner), None)
    if allocation.job_type in ("system", "sysbatch"):
        return Choice(f"{allocation.job_id} runs on every node that suits it, and {name} does.", ranked)
    if winner is None:
        return Choice(f"No scores are stored for this placement on {name}.", ranked)
    if second is None:
        return Choice(f"{name} was the only node in the running, with a score of {winner.norm_score:.3f}.", ranked)
    if winner.norm_score == second.norm_score:
        return Choice(
            f"{name} and {second.name} both scored {winner.norm_score:.3f}, and such a tie goes to the lower node ID.",
            ranked,
        )
    lead = max(winner.scores, key=lambda score: winner.scores[score] - second.scores.get(score, 0), default="")
    among = f" of {counted(metrics.nodes_evaluated, 'node')} evaluated" if metrics else ""
    why = f": {_ADVANTAGES[lead]}" if lead in _ADVANTAGES else ""
    return Choice(
        f"{name} scored best{among}, {winner.norm_score:.3f} against {second.norm_score:.3f} for {second.name}{why}.",
        ranked,
    )

"""Studies through the API. A server works them out itself; in the lab that is done here, with no child process."""

from scheduler.worker.study_steps import Student
from scheduler.worker.studying import run_next_step
from tests.support.driver import eventually
from tests.support.lab import Lab


def ask(cluster, kind, **question):
    """Gives the study's route."""
    return "/v1/study/" + cluster.put("/v1/studies", {"Kind": kind, **question})["ID"]


def work_off():
    student = Student()
    while run_next_step(student):
        pass


def ended(cluster, route):
    if isinstance(cluster, Lab):
        work_off()
    eventually(lambda: cluster.get(route)["Status"] not in ("pending", "running"), "the study ending", 120, 0.1)
    return cluster.get(route)


def study(cluster, kind, **question):
    report = ended(cluster, ask(cluster, kind, **question))
    assert report["Status"] == "complete", report
    return report["Result"]

"""Routes for deployments."""

from typing import ClassVar

from django.db.models import Q
from msgspec import field
from rest_framework.request import Request

from cluster import models, operations
from cluster.models import of_job
from cluster.operations.deployments import DeploymentReceipt
from cluster.spec import deployment as spec
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from dashboard.api.endpoint import Endpoint, found, same_id
from dashboard.api.listing import BY_AGE, Listing, verbatim


class DeploymentList(Listing):
    tables = ("deployments",)
    takes_filter = True

    def deployments(self, *conditions: Q) -> list[spec.Deployment]:
        return verbatim(self.page(models.Deployment.objects.filter(*conditions), BY_AGE), spec.Deployment)


class Deployments(DeploymentList):
    def get(self, request: Request) -> list[spec.Deployment]:
        return self.deployments(self.in_namespace(), self.prefixed("uuid"))


class OfJob(DeploymentList):
    def get(self, request: Request, id: str) -> list[spec.Deployment]:
        return self.deployments(of_job(self.key(id)))


class Latest(Endpoint):
    tables = ("deployments",)

    def get(self, request: Request, id: str) -> spec.Deployment | None:
        self.as_of()
        row = models.Deployment.objects.filter(of_job(self.key(id))).order_by("create_index").last()
        return row.spec if row else None


class Deployment(Endpoint):
    tables = ("deployments",)

    def get(self, request: Request, id: str) -> spec.Deployment:
        deployment = found(models.Deployment.find(uuid=id), "deployment")
        self.as_of(deployment.modify_index)
        return deployment


class DeploymentRequest(Document, frozen=True):
    deployment_id: str = ""
    all: bool = False
    groups: list[str] = []
    pause: bool = False
    healthy: list[str] = field(default_factory=list, name="HealthyAllocationIDs")
    unhealthy: list[str] = field(default_factory=list, name="UnhealthyAllocationIDs")


class DeploymentReply(Document, frozen=True):
    eval_id: str
    eval_create_index: int
    deployment_modify_index: int
    reverted_job_version: int | None
    index: int


class Action(Endpoint):
    writer = "submitter"
    takes: ClassVar[type | None] = DeploymentRequest

    def asked(self, id: str) -> DeploymentRequest:
        asked = self.body(DeploymentRequest)
        same_id("DeploymentID", asked.deployment_id, id)
        return asked

    def reply(self, receipt: DeploymentReceipt) -> DeploymentReply:
        index = self.index = receipt.index
        return DeploymentReply(receipt.eval_id, index if receipt.eval_id else 0, index, receipt.reverted_to, index)


class Promote(Action):
    def put(self, request: Request, id: str) -> DeploymentReply:
        asked = self.asked(id)
        if not asked.all and not asked.groups:
            raise Invalid("Set All, or name the Groups to promote")
        return self.reply(operations.promote_deployment(id, None if asked.all else asked.groups))


class Pause(Action):
    def put(self, request: Request, id: str) -> DeploymentReply:
        return self.reply(operations.pause_deployment(id, self.asked(id).pause))


class Fail(Action):
    takes = None

    def put(self, request: Request, id: str) -> DeploymentReply:
        return self.reply(operations.fail_deployment(id))


class Health(Action):
    def put(self, request: Request, id: str) -> DeploymentReply:
        asked = self.asked(id)
        return self.reply(operations.set_health(id, asked.healthy, asked.unhealthy))

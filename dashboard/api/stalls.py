"""What holds a node up."""

from rest_framework.request import Request

from dashboard.api.explanations import Explaining
from scheduler.explain.answers import NodeExplanation
from scheduler.queries import explain_node


class OfNode(Explaining):
    parameters = ("remedies",)

    def get(self, request: Request, id: str) -> NodeExplanation:
        self.as_of()
        return explain_node(id, remedies=self.flag("remedies", True))

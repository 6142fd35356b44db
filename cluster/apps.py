from django.apps import AppConfig


class ClusterConfig(AppConfig):
    name = "cluster"

    def ready(self) -> None:
        from cluster.mirror.allowed import allowed
        from cluster.spec.withheld import strip_with

        strip_with(allowed)

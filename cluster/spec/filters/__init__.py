"""Nomad's language for `?filter=`: `syntax` reads an expression, and `matching` tries it on documents."""

from cluster.spec.filters.matching import Filter

__all__ = ["Filter"]

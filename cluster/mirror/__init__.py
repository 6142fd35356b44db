"""Copies a real Nomad cluster, live or from a snapshot, without its secrets."""

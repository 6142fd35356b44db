"""Nomad's documents as typed structs, with their defaults, validation and diffs."""

"""Snapshot and job in, plan out. Time, randomness and IDs are arguments."""

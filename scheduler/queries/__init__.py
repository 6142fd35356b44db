"""The questions that the dashboard may ask. Each reads one consistent state, and writes nothing."""

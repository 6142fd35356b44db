"""Many jobs over time. A pass and a preview take the same steps: a pass stores them, and a preview does not."""

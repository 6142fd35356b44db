"""Whether Placewise works, and what it has been doing."""

"""The Capacity page, and the pages of its studies."""

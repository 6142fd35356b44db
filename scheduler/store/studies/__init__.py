"""Stored studies. They are no part of the cluster: storing one takes no index, and history leaves them out."""

"""Tells people when work is stuck. Its tables are no part of the cluster, so a mirror may write them too."""

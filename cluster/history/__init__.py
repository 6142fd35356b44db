"""The past. A write keeps each row that it replaces, so the tables can be read as they were at any moment since."""

from cluster.history.moments import Moment, at, beginning, moment_at, moment_of, now, present, viewed

__all__ = ["Moment", "at", "beginning", "moment_at", "moment_of", "now", "present", "viewed"]

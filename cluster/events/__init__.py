"""Nomad's event stream, derived from the rows' stamps. No write records an event, so one costs only when it is read."""

"""Nomad's HTTP API, and the routes that Placewise adds. A view only translates."""

"""From the socket to Django: uvicorn, the bridge, blocking queries and error pages."""

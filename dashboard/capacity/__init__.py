"""What the API, the pages and the command share about studies of capacity. None of it reads the database."""

"""From the database to what the scheduler reads, and from what it decides back to the database."""

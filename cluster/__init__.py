"""What is stored, and the writes that users ask for."""

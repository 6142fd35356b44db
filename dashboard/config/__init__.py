"""What a process reads and prepares as it starts: the environment, the data folder and the database."""

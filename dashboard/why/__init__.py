"""`placewise why`: a client of the API that explains a job in the terminal. It needs no settings and no database."""

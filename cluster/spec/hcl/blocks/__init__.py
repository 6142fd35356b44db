"""Tables of what each block of Nomad's job and quota specifications may hold, and where it goes in the JSON."""

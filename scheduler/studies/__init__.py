"""Studies of capacity. A heuristic or a solver may propose, and only what a simulation has confirmed is reported."""

"""What decides: the engine, the explanations, and the pass that runs them."""

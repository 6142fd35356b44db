"""The checks, as explanations know them."""

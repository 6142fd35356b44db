"""Records in, answers out: funnels, wording, remedies and what-ifs."""

"""Rules: one agent's step from its log-likelihoods and inbox to a message. One file per rule."""

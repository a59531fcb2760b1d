"""Hidden-Markov mathematics. Every matrix has one row per from-state."""

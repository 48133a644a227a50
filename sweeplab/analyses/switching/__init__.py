"""The state-space, Markov-switching and forecast analyses."""

"""One run's life, from its folder through its attempts to its end."""

# Each node talks to every other.
kind: complete

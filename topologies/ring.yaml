# Each node talks to the one before it and the one after it.
kind: ring

# A grid that wraps around, as near to a square as the number of nodes divides.
kind: torus

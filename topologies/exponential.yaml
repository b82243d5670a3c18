# Directed: node i sends to i+1, i+2, i+4, ... (Ying et al., 2021).
kind: exponential

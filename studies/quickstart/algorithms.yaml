# The problem of `make up` under five algorithms, each on its defaults.
topology: ring
nodes: 8
model: mlp
data:
  name: digits
  partition: {name: dirichlet, alpha: 0.5}
train:
  steps: 3000
  batch_size: 32
  lr: {name: cosine, scale: 0.1}
  eval_every: 100
sweep:
  grid: {seed: [0, 1, 2]}
  cases:
    - {label: D-PSGD, algorithm: dpsgd}
    - {label: CHOCO, algorithm: choco}
    - {label: SPARQ, algorithm: sparq}
    - {label: lean_gossip, algorithm: lean_gossip}
    - {label: Local, algorithm: local}

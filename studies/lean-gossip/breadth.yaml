# lean_gossip beside SPARQ, both on their defaults, on other graphs, models and optimizers.
nodes: 12
model: mlp
data: {name: digits, partition: {name: dirichlet, alpha: 0.5}}
train: {steps: 1000, eval_every: 0, eval_average: false, lr: 0.05, momentum: 0.9}
sweep:
  grid: {algorithm: [lean_gossip, sparq], seed: [0, 1, 2]}
  cases:
    - {label: Torus, topology: torus}
    - {label: Star, topology: star}
    - {label: Complete, topology: complete}
    - {label: IID, topology: ring, data.partition: iid}
    - {label: Adam, topology: expander, train: {optimizer: adam, lr: 0.003, momentum: null}}
    - {label: Two nodes, topology: ring, nodes: 2, model: cnn}
    - {label: 100 steps, topology: ring, train.steps: 100}

# CHOCO with each compressor on its defaults, beside dense gossip and no communication.
topology: ring
nodes: 4
model: softmax
data:
  name: mnist
  partition: {name: dirichlet, alpha: 0.5}
train:
  steps: 400
  batch_size: 50
  lr: {name: inverse_time, scale: 1, offset: 10}
  eval_every: 0
  eval_average: false
sweep:
  grid: {seed: [0, 1, 2]}
  cases:
    - {label: D-PSGD, algorithm: dpsgd}
    - label: CHOCO
      algorithm.name: choco
      grid:
        algorithm.compressor: [identity, sign, qsgd, low_rank, topk, sign_topk, qsgd_topk, randk, sign_randk, qsgd_randk]
    - {label: Local, algorithm: local}

seed: 0
topology:
  name: ring
  kind: ring
nodes: 2
model:
  name: softmax
  options: {}
data:
  name: /nonexistent/thesis/points.npz
  partition:
    name: iid
    alpha: 1.0
    per_node: 2
  validation: 0.0
  augment: auto
train:
  epochs: 4.0
  batch_size: 4
  lr:
    name: constant
    scale: 0.1
    unit: steps
    warmup: 0.0
    offset: 1.0
    exponent: 0.5
    milestones: []
    factor: 0.1
    values: []
    increment: 0.0
    every: 1.0
  optimizer: sgd
  momentum: 0.0
  nesterov: false
  weight_decay: 0.0
  loss: cross_entropy
  metrics: []
  eval_every: 100
  eval_average: false
  device: cpu
  precision: auto
  threads: 1
  deterministic: false
algorithm:
  name: dpsgd
  local_steps: 4
link:
  clock: real
checkpoint: {}
faults: []

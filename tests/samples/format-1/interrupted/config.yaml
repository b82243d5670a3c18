seed: 0
topology:
  name: ring
  kind: ring
nodes: 2
model:
  name: softmax
  options: {}
data:
  name: digits
  partition:
    name: sorted
    alpha: 1.0
    per_node: 2
  validation: 0.0
  augment: auto
train:
  steps: 30
  batch_size: 32
  lr:
    name: constant
    scale: 0.05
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
  momentum: 0.9
  nesterov: false
  weight_decay: 0.0
  loss: cross_entropy
  metrics: []
  eval_every: 10
  eval_average: true
  device: cpu
  precision: auto
  threads: 1
  deterministic: false
algorithm:
  name: sparq
  local_steps: 2
  consensus_step: 0.5
  compressor:
    name: identity
    ratio: 0.01
    levels: 16
    rank: 1
    scope: model
  trigger:
    name: adaptive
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
    silent: 0.1
link:
  clock: real
checkpoint:
  every: 20
faults:
- name: straggle
  node: 0
  delay: 500ms
  start: 20
  end: 21

# What each share of silent rounds costs under the adaptive trigger, on the second problem of consensus-step.yaml.
topology: ring
nodes: 8
model: mlp
data: {name: digits, partition: {name: dirichlet, alpha: 0.5}, validation: 10%}
train:
  steps: 2000
  batch_size: 16
  lr: {name: cosine, scale: 0.02}
  momentum: 0.9
  eval_every: 0
  eval_average: false
algorithm: {name: sparq, compressor: {name: sign_topk, ratio: 1%, scope: tensor}}
sweep:
  grid: {algorithm.trigger.silent: [0, 0.1, 0.3, 0.5], seed: [0, 1, 2]}

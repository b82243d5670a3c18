# sparq-cifar10 scaled down for a CPU: 6 epochs for 400, with smaller batches and the same shape of schedules.
# It shows the start of training, far from the paper's 90%. See studies/sparq/README.md.
topology: ring
nodes: 8
model: resnet20
data: cifar10
train:
  epochs: 6
  batch_size: 32
  lr: {name: piecewise, scale: 0.1, unit: epochs, warmup: 0.1, milestones: [3, 4.5], factor: 0.2}
  momentum: 0.9
  weight_decay: 1e-4
  eval_every: 150
  eval_samples: 500
sweep:
  cases:
    - {label: D-PSGD, algorithm: dpsgd}
    - label: CHOCO sign
      algorithm: {name: choco, compressor: {name: sign, scope: tensor}}
    - label: CHOCO top-k
      algorithm: {name: choco, compressor: {name: topk, ratio: 1%, scope: tensor}}
    - label: SPARQ
      algorithm:
        name: sparq
        local_steps: 5
        compressor: {name: sign_topk, ratio: 1%, scope: tensor}
        trigger:
          name: piecewise
          unit: epochs
          milestones:  [0.3, 0.6, 0.9, 1.2, 1.5, 3,    3.3, 3.6,  3.9, 4.2,  4.5, 4.8,  5.1]
          values: [2.5, 4,   5.5, 7,   8.5, 10,  17.5, 19,  20.5, 22,  23.5, 25,  26.5, 28]
    - {label: Local, algorithm: local}

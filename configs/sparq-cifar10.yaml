# Figures 1c and 1d of SPARQ-SGD (Singh et al. 2023). It needs a GPU. See studies/sparq/README.md.
topology: ring
nodes: 8
model: resnet20
data: cifar10
train:
  epochs: 400
  batch_size: 256
  lr: {name: piecewise, scale: 0.1, unit: epochs, warmup: 5, milestones: [200, 300], factor: 0.2}
  momentum: 0.9
  weight_decay: 1e-4   # the paper gives none; this is ResNet's usual one
  eval_every: 100
sweep:
  grid: {seed: [0, 1, 2]}
  cases:   # the paper gives no γ, and none has been tuned at this length, so all use `auto`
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
        trigger:   # 2.5, plus 1.5 every 20 epochs until 350, but at most 1/η, which is 10 until epoch 200
          name: piecewise
          unit: epochs
          milestones:  [20, 40,  60, 80,  100, 200,  220, 240,  260, 280,  300, 320,  340]
          values: [2.5, 4,  5.5, 7,  8.5, 10,  17.5, 19,  20.5, 22,  23.5, 25,  26.5, 28]
    - {label: Local, algorithm: local}

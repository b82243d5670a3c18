# What one kept entry of sign_topk costs early in training, by model and scope.
topology: ring
nodes: 2
algorithm: {name: sparq, local_steps: 5, trigger: 0, compressor: {name: sign_topk, ratio: 1%}}
train: {steps: 50, batch_size: 32, lr: 0.01, momentum: 0.9, eval_every: 0, eval_average: false, precision: fp32}
sweep:
  grid: {algorithm.compressor.scope: [model, tensor]}
  cases:
    - {model: softmax, data: mnist}
    - {model: mlp, data: mnist}
    - {model: resnet20, data: digits}

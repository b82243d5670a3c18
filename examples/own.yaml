# Your own model, data, loss and metric, with your own algorithm, optimizer and compressor as cases:
#     gossiplab sweep examples/own.yaml
nodes: 6
model: {name: my_model.py:build, options: {width: 32}}
data:
  name: my_data.py:load
  partition: {name: dirichlet, alpha: 1}
train:
  steps: 300
  lr: 0.5
  loss: my_training.py:focal_loss
  metrics: [my_training.py:worst_recall]
  eval_every: 25
sweep:
  grid: {topology: [ring, complete], seed: [0, 1, 2]}
  cases:
    - {label: Exact diffusion, algorithm: my_algorithm.py:ExactDiffusion}
    - {label: D-PSGD with RMSprop, algorithm: dpsgd, train: {optimizer: my_training.py:rmsprop, lr: 0.01}}
    - {label: CHOCO in 8 bits, algorithm: {name: choco, compressor: my_compressor.py:Int8}}

nodes: 2
model: softmax
data: points.npz
algorithm: {name: dpsgd, local_steps: 4}
train: {batch_size: 4, device: cpu, eval_average: false}
sweep:
  cases:
    - {label: whole rounds, train.epochs: 4}
    - {label: part of a round, train.epochs: 3}
    - {label: own loss, train.steps: 8, train.loss: my.py:loss}
    - {label: own model, train.steps: 8, model: my.py:build}

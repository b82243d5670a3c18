# The small workload. The others override parts of it.
topology: ring
nodes: 8
model: softmax
data: mnist
train: {steps: 1000, batch_size: 50, lr: 0.01, eval_every: 0, eval_average: false, device: cpu}
algorithm: {name: dpsgd, local_steps: 5}

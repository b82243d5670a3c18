# One point of the pruning study, cut down for two cores: ResNet18 on CIFAR-10, at 4 clients on a ring.
# The clients average every 10 steps and not just once, so that 4 epochs on each of them reach 80%.
topology: ring
nodes: 4
model: resnet18
data: {name: cifar10, partition: transforms, validation: 0.04}
train:
  epochs: 4
  batch_size: 128
  lr: {name: cosine, scale: 0.2, unit: epochs, warmup: 0.75}
  momentum: 0.9
  nesterov: true
  weight_decay: 0.001
  eval_every: 0
  eval_average: false
algorithm: {name: ring_allreduce, local_steps: 10}
pruning:
  strategies: [gup, lup, lsp]
  percents: [20, 40, 60, 80]
  cells: [random-20, lup-80-recalibrate, lsp-20-recalibrate, slim-70-finetune]
  finetune: {epochs: 3}
  int8: true

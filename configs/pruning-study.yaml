# The whole grid of Masci (Politecnico di Torino, 2024), with the parameter server, `slim`, a random control
# and the recoveries added: 54 runs of 63 cells each. It needs a GPU, and has NOT been run at this length.
# The thesis gives no epochs, optimizer or learning rate, so these are ours.
data: {name: cifar10, partition: transforms, validation: 0.04}
train:
  epochs: 20
  batch_size: 128
  lr: {name: cosine, scale: 0.05, unit: epochs, warmup: 1}
  momentum: 0.9
  nesterov: true
  weight_decay: 0.001
  eval_every: 0
algorithm: {local_epochs: 10, rounds: 1}    # train, average once, train again
pruning:
  strategies: [gup, lup, lsp, slim, random]
  percents: [20, 40, 60, 80]
  recovery: [none, recalibrate, finetune]
  finetune: {epochs: 2}
  int8: true
sweep:
  grid:
    model: [lenet5, tinyyolov2, mobilenetv2, resnet18, resnet50, vgg16]
    nodes: [4, 8, 12]
  cases:
    - {topology: ring, algorithm.name: ring_allreduce}
    - {topology: consensus, algorithm.name: consensus}
    - {topology: star, algorithm.name: fedavg}

# The pruning study in about a minute, on embedded data: what a bare `make sweep` runs.
# As in the thesis, each client sees all the data under its own transformation, and all average once, halfway.
nodes: 4
model: {name: resnet20, options: {width: 16}}
data: {name: digits, partition: transforms, validation: 0.15}
train:
  epochs: 4
  lr: {name: cosine, scale: 0.05}
  momentum: 0.9
  weight_decay: 0.0005
  eval_every: 0
algorithm: {local_epochs: 2, rounds: 1}
pruning:
  strategies: [gup, lup, lsp, slim, random]
  percents: [40, 80]
  cells: [lsp-40-recalibrate, gup-80-finetune, slim-40-finetune, slim-80-finetune]
sweep:
  cases:
    - {topology: ring, algorithm.name: ring_allreduce}
    - {topology: consensus, algorithm.name: consensus}

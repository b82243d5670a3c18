# What `make up` runs. Each node holds a few kinds of digit, so that alone it cannot learn them all.
topology: ring
nodes: 8
model: mlp
algorithm: sparq    # the paper's event trigger; `lean_gossip`, the default, sends fewer bytes
data:
  name: digits
  partition: {name: dirichlet, alpha: 0.5}
train:
  steps: 3000
  batch_size: 32
  lr: {name: cosine, scale: 0.1}
  eval_every: 100

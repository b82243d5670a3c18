# lean_gossip with one part taken out, on three problems of fewest-bytes.
topology: ring
data: {partition: {name: dirichlet, alpha: 1.0}}
train: {eval_every: 100, eval_average: false}
sweep:
  cases:
    - &mnist
      label: lean_gossip
      algorithm: lean_gossip
      nodes: 60
      model: softmax
      data.name: mnist
      train: {steps: 5000, batch_size: 50, lr: {name: inverse_time, scale: 1, offset: 10}}
    - {<<: *mnist, label: No basis, algorithm: &no_basis {name: "variants.py:NoBasis", local_steps: 10}}
    - {<<: *mnist, label: No correction, algorithm: &no_correction {name: "variants.py:NoCorrection", local_steps: 10}}
    - {<<: *mnist, label: Neither, algorithm: {name: "variants.py:Neither", local_steps: 10}}
    - {<<: *mnist, label: No waits, algorithm: {name: "variants.py:NoWaits", local_steps: 10}}

    - &shards
      <<: *mnist
      data.partition: {name: shards, per_node: 2}
      train.eval_every: 500
    - {<<: *shards, label: No correction, algorithm: *no_correction}

    - &fashion
      <<: *mnist
      nodes: 16
      model: cnn
      data.name: fashion_mnist
      train: {steps: 800, batch_size: 32, lr: {name: cosine, scale: 0.02}, momentum: 0.9}
      train.eval_every: 50
    - {<<: *fashion, label: No basis, algorithm: *no_basis}
    - {<<: *fashion, label: No correction, algorithm: *no_correction}

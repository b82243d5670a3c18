# lean_gossip on its defaults, beside SPARQ at the paper's H and ratio and SPARQ at its best. On MNIST and Fashion-MNIST,
# SPARQ's settings come from fewest-bytes-tuning. See studies/lean-gossip/README.md.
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
      grid: {seed: [0, 1, 2]}
    - <<: *mnist
      label: SPARQ, tuned
      algorithm: {name: sparq, local_steps: 100, compressor: sign, consensus_step: 1, trigger: 0}
    - <<: *mnist
      label: SPARQ, H = 5, 1%
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, consensus_step: 0.07, trigger: 0}
    - {<<: *mnist, label: Local, algorithm: local, train.eval_every: 0}

    - &shards
      <<: *mnist
      data.partition: {name: shards, per_node: 2}
      train.eval_every: 500
    - <<: *shards
      label: SPARQ, H = 5, 1%, half silent
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: {silent: 50%}}
    - {<<: *shards, label: Local, algorithm: local, train.eval_every: 0}

    - &fashion
      <<: *mnist
      nodes: 16
      model: cnn
      data.name: fashion_mnist
      train: {steps: 800, batch_size: 32, lr: {name: cosine, scale: 0.02}, momentum: 0.9}
      train.eval_every: 50
    - <<: *fashion
      label: SPARQ, sign, H = 50
      algorithm: {name: sparq, local_steps: 50, compressor: sign, consensus_step: 1, trigger: 0}
    - <<: *fashion
      label: SPARQ, sign, H = 100
      algorithm: {name: sparq, local_steps: 100, compressor: sign, consensus_step: 1, trigger: 0}
    - <<: *fashion
      label: SPARQ, H = 5, 1%
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, consensus_step: 0.07, trigger: 0}
    - {<<: *fashion, label: Local, algorithm: local, train.eval_every: 0}

    # The schedule of sparq-cifar10-short. These runs are also SPARQ's search, which their validation data decides.
    - &cifar
      label: lean_gossip
      algorithm: lean_gossip
      nodes: 8
      model: resnet20
      data.name: cifar10
      data.validation: 2%
      train:
        epochs: 6
        batch_size: 32
        lr: {name: piecewise, scale: 0.1, unit: epochs, warmup: 0.1, milestones: [3, 4.5], factor: 0.2}
        momentum: 0.9
        weight_decay: 1e-4
        eval_samples: 2000
    - &cifar_sparq
      <<: *cifar
      label: SPARQ, H = 20, 10%
      algorithm: {name: sparq, local_steps: 20, compressor: {name: sign_topk, ratio: 10%}, trigger: 0}
    - <<: *cifar
      label: SPARQ, H = 5, 1%
      algorithm: {name: sparq, local_steps: 5, compressor: {name: sign_topk, scope: tensor}, trigger: 0}
    - {<<: *cifar, label: Local, algorithm: local, train.eval_every: 0}

    - &iid {<<: *cifar, data.partition: iid}
    - {<<: *cifar_sparq, data.partition: iid}
    - <<: *iid
      label: SPARQ, sign, H = 50
      algorithm: {name: sparq, local_steps: 50, compressor: sign, consensus_step: 1, trigger: 0}

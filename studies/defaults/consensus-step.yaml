# `consensus_step: auto` beside a grid of powers of 2 and beside `local`, on twelve problems.
# The constants of `auto` were fitted on MNIST, so no problem uses it.
seed: 1
data: {partition: {name: dirichlet, alpha: 0.5}, validation: 10%}
train: {batch_size: 16, eval_every: 0, eval_average: false}
sweep:
  cases:
    - &problem0
      label: sparq, sign_topk 1%
      model: softmax
      data.name: fashion_mnist
      train.lr: {name: inverse_time, scale: 1, offset: 30}
      topology: ring
      nodes: 12
      train.steps: 2000
      algorithm: {name: sparq, compressor: {name: sign_topk, ratio: 1%}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.03125, 0.0625, 0.125]}
    - {<<: *problem0, algorithm: local, grid: {}}

    - &problem1
      label: sparq, sign_topk 1% of each tensor
      model: mlp
      data.name: digits
      train.lr: {name: cosine, scale: 0.02}
      train.momentum: 0.9
      topology: ring
      nodes: 8
      train.steps: 2000
      algorithm: {name: sparq, compressor: {name: sign_topk, ratio: 1%, scope: tensor}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.03125, 0.0625, 0.125]}
    - {<<: *problem1, algorithm: local, grid: {}}

    - &problem2
      <<: *problem0
      label: choco, topk 0.1%
      topology: torus
      nodes: 12
      train.steps: 1000
      algorithm: {name: choco, compressor: {name: topk, ratio: 0.1%}}
      grid: {algorithm.consensus_step: [auto, 0.001953125, 0.00390625, 0.0078125]}
    - {<<: *problem2, algorithm: local, grid: {}}

    - &problem3
      <<: *problem1
      label: choco, sign
      topology: ring
      nodes: 8
      train.steps: 600
      algorithm: {name: choco, compressor: sign}
      grid: {algorithm.consensus_step: [auto, 0.5, 1]}
    - {<<: *problem3, algorithm: local, grid: {}}

    - &problem4
      <<: *problem0
      label: sparq, randk 5%
      topology: complete
      nodes: 10
      train.steps: 1000
      algorithm: {name: sparq, compressor: {name: randk, ratio: 5%}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.03125, 0.0625, 0.125]}
    - {<<: *problem4, algorithm: local, grid: {}}

    - &problem5
      <<: *problem1
      label: sparq, qsgd_topk 10%
      topology: star
      nodes: 10
      train.steps: 1000
      algorithm: {name: sparq, compressor: {name: qsgd_topk, ratio: 10%}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.125, 0.25, 0.5]}
    - {<<: *problem5, algorithm: local, grid: {}}

    - &problem6
      <<: *problem0
      label: sparq, qsgd
      topology: ring
      nodes: 8
      train.steps: 1000
      algorithm: {name: sparq, compressor: qsgd, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.125, 0.25, 0.5]}
    - {<<: *problem6, algorithm: local, grid: {}}

    - &problem7
      <<: *problem1
      label: sparq, sign_randk 50%
      topology: torus
      nodes: 9
      train.steps: 1000
      algorithm: {name: sparq, compressor: {name: sign_randk, ratio: 50%}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.125, 0.25, 0.5]}
    - {<<: *problem7, algorithm: local, grid: {}}

    - &problem8
      <<: *problem0
      label: choco, qsgd_randk 2%
      topology: star
      nodes: 8
      train.steps: 800
      algorithm: {name: choco, compressor: {name: qsgd_randk, ratio: 2%}}
      grid: {algorithm.consensus_step: [auto, 0.015625, 0.03125, 0.0625]}
    - {<<: *problem8, algorithm: local, grid: {}}

    - &problem9
      <<: *problem1
      label: sparq, identity
      topology: complete
      nodes: 8
      train.steps: 1000
      algorithm: {name: sparq, compressor: identity, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.5, 1]}
    - {<<: *problem9, algorithm: local, grid: {}}

    - &problem10
      <<: *problem1
      label: sparq, low_rank
      topology: ring
      nodes: 8
      train.steps: 1000
      algorithm: {name: sparq, compressor: low_rank, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.03125, 0.0625, 0.125]}
    - {<<: *problem10, algorithm: local, grid: {}}

    - &problem11
      <<: *problem0
      label: sparq, sign_topk 2%
      topology: ring
      nodes: 60
      train.steps: 1000
      algorithm: {name: sparq, compressor: {name: sign_topk, ratio: 2%}, trigger: {silent: 30%}}
      grid: {algorithm.consensus_step: [auto, 0.0625, 0.125, 0.25]}
    - {<<: *problem11, algorithm: local, grid: {}}

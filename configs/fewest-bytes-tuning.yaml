# The search for SPARQ's best settings in fewest-bytes, on validation data and under a seed that is not reported.
# See studies/lean-gossip/README.md.
seed: 100
topology: ring
data: {partition: {name: dirichlet, alpha: 1.0}, validation: 10%}
train: {eval_every: 100, eval_average: false}
algorithm: {name: sparq, compressor: sign, consensus_step: 1, trigger: 0}
sweep:
  cases:
    - &mnist
      nodes: 60
      model: softmax
      data.name: mnist
      train: {steps: 4000, batch_size: 50, lr: {name: inverse_time, scale: 1, offset: 10}}
      algorithm.local_steps: 100
    - {<<: *mnist, algorithm.local_steps: 25}
    - {<<: *mnist, algorithm.local_steps: 50}
    - {<<: *mnist, algorithm.local_steps: 200}
    - {<<: *mnist, algorithm.consensus_step: 0.7}
    - {<<: *mnist, algorithm.trigger: {silent: 10%}}
    - {<<: *mnist, algorithm.compressor: {name: sign, scope: tensor}}
    - {<<: *mnist, algorithm.compressor: {name: sign_topk, ratio: 20%}}

    - &fashion
      nodes: 16
      model: cnn
      data.name: fashion_mnist
      train: {steps: 800, batch_size: 32, lr: {name: cosine, scale: 0.02}, momentum: 0.9}
      train.eval_samples: 2000
      algorithm.local_steps: 50
    - {<<: *fashion, algorithm.local_steps: 25}
    - {<<: *fashion, algorithm.local_steps: 100}
    - <<: *fashion
      algorithm.local_steps: 25
      algorithm.compressor: {name: sign_topk, ratio: 10%}
      algorithm.consensus_step: 0.7
    - <<: *fashion
      algorithm.local_steps: 5
      algorithm.compressor: sign_topk
      grid: {algorithm.consensus_step: [0.07, 0.14]}

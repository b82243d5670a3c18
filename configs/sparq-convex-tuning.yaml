# Chooses γ for every method of sparq-convex and sparq-ablation in the same way: the best mean validation accuracy
# of the nodes' own models, on a ladder with steps of √2, under a seed that is not reported. See studies/sparq/README.md.
seed: 100
topology: ring
nodes: 60
model: softmax
data:
  name: mnist
  partition: {name: dirichlet, alpha: 1.0}
  validation: 10%
train:
  steps: 2000
  batch_size: 50
  lr: {name: inverse_time, scale: 1, offset: 10}
  eval_every: 500
sweep:
  cases:
    - label: SPARQ
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: {name: adaptive, silent: 50%}}
      grid: {algorithm.consensus_step: [0.025, 0.035, 0.05, 0.07]}
    - label: Sign top-k, H = 5
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: 0}
      grid: {algorithm.consensus_step: [0.05, 0.07, 0.1]}
    - label: CHOCO top-k
      algorithm: {name: choco, compressor: topk}
      grid: {algorithm.consensus_step: [0.035, 0.05, 0.07]}
    - label: Sign top-k
      algorithm: {name: choco, compressor: sign_topk}
      grid: {algorithm.consensus_step: [0.035, 0.05, 0.07]}
    - label: CHOCO sign
      algorithm: {name: choco, compressor: sign}
      grid: {algorithm.consensus_step: [0.7, 1.0]}   # γ cannot exceed 1

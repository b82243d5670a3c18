# Figures 1a and 1b of SPARQ-SGD (Singh et al. 2023). Each γ comes from sparq-convex-tuning. See studies/sparq/README.md.
topology: ring
nodes: 60
model: softmax
data:
  name: mnist
  partition: {name: dirichlet, alpha: 1.0}
train:
  steps: 5000
  batch_size: 50
  lr: {name: inverse_time, scale: 1, offset: 10}
  eval_every: 200
link: {rate: 100kbit, clock: virtual}   # changes no weight and no byte, and lets the three sweeps share their runs
sweep:
  grid: {seed: [0, 1, 2]}
  cases:   # the methods that talk after every step stop at 2,000, with own models better than SPARQ's last
    - label: D-PSGD
      algorithm: dpsgd
      train.steps: 2000
    - label: CHOCO sign
      algorithm: {name: choco, compressor: sign, consensus_step: 1}
      train.steps: 2000
    - label: CHOCO top-k
      algorithm: {name: choco, compressor: topk, consensus_step: 0.05}
      train.steps: 2000
    - label: Sign top-k
      algorithm: {name: choco, compressor: sign_topk, consensus_step: 0.05}
      train.steps: 2000
    - label: Sign top-k, H = 5
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: 0, consensus_step: 0.07}
    - label: SPARQ
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: {silent: 50%}, consensus_step: 0.035}
    - {label: Local, algorithm: local, train.eval_every: 1000}
    # These two pass the lower targets early, so their first steps are repeated with closer evaluations.
    - {label: D-PSGD, algorithm: dpsgd, train: {steps: 300, eval_every: 20}}
    - label: CHOCO sign
      algorithm: {name: choco, compressor: sign, consensus_step: 1}
      train: {steps: 300, eval_every: 20}

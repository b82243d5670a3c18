# Figures 2a to 2c of SPARQ-SGD (Singh et al. 2023). Its runs are among those of sparq-convex. See studies/sparq/README.md.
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
link: {rate: 100kbit, clock: virtual}   # with link.clock=real, a D-PSGD run takes hours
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
    - label: SPARQ
      algorithm: {name: sparq, local_steps: 5, compressor: sign_topk, trigger: {silent: 50%}, consensus_step: 0.035}
    - {label: Local, algorithm: local, train.eval_every: 1000}
    # These two pass the lower targets early, so their first steps are repeated with closer evaluations.
    - {label: D-PSGD, algorithm: dpsgd, train: {steps: 300, eval_every: 20}}
    - label: CHOCO sign
      algorithm: {name: choco, compressor: sign, consensus_step: 1}
      train: {steps: 300, eval_every: 20}

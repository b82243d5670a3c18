# Time-varying: fresh random peers each round, as in Epidemic Learning (de Vos et al., 2023).
kind: random_peers
degree: 4

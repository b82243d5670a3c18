# A connected random regular graph, drawn once from the experiment's seed.
kind: expander
degree: 4

"""Reads what run and sweep folders record of their experiments, whichever version wrote them."""

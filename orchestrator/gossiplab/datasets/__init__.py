"""Turns a data set, published or a user's own, into the arrays that workers map."""

from gossiplab.datasets.prepare import data_fingerprint, prepare_data

__all__ = ["data_fingerprint", "prepare_data"]

"""Saves tensors and nested state in files. Nothing is pickled."""

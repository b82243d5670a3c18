"""Reads run and sweep folders. docs/results.md describes their files."""

from gossiplab.results.frames import Results, load

__all__ = ["Results", "load"]

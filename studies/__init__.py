"""Runs the sweeps of the studies, stores their small tables, and draws the pages from those."""

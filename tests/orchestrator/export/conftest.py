import shutil

import pytest

import gossiplab

STUDY = {
    "nodes": 2,
    "model": {"name": "resnet20", "options": {"width": 8}},
    "data": {"partition": "transforms", "validation": 0.1},
    "train": {"steps": 40, "momentum": 0.9, "eval_every": 0, "precision": "fp32", "device": "cpu"},
    "algorithm": {"name": "ring_allreduce", "local_steps": 30},
    "pruning": {
        "strategies": ["gup", "random"],
        "percents": 40,
        "cells": ["lsp-20-recalibrate", "slim-50-finetune"],
        "calibration": 64,
        "int8": True,
        "budget": {"memory": "200kB"},
    },
}


@pytest.fixture(scope="session")
def finished_sweep(private_state, tmp_path_factory):
    gossiplab.sweep(
        STUDY, runtime="local", workers=1, out=(out := tmp_path_factory.mktemp("study")), quiet=True
    )
    return out


@pytest.fixture
def sweep(finished_sweep, tmp_path, monkeypatch):
    """A copy of it, in the current folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(finished_sweep, tmp_path / "sweep")


@pytest.fixture
def folder(sweep):
    """Its only run."""
    [summary] = sweep.glob("*/summary.json")
    return summary.parent

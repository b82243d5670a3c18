import pandas as pd
import pytest

CELLS = ["gup-80", "lup-50-finetune", "lsp-50", "slim-50-finetune"]
STUDY = {
    "nodes": 2,
    "model": "cnn",
    "algorithm": {"name": "ring_allreduce", "local_steps": 10},
    "train": {"steps": 100, "lr": 0.05, "momentum": 0.9, "eval_every": 0, "precision": "fp32"},
    "pruning": {"strategies": [], "cells": CELLS, "finetune": {"steps": 20, "local_steps": 5}},
}


@pytest.mark.gpu
def test_a_gpu_prunes_as_the_cpu_does(run):
    runs = [run(STUDY, f"train.device={device}", workers=2) for device in ("cpu", "cuda")]
    assert [finished.summary["device"] for finished in runs] == ["cpu", "cuda"]
    cpu, gpu = (pd.read_csv(finished.folder.table("pruning")) for finished in runs)

    same = ["node", "strategy", "percent", "recovery", "macs"]
    pd.testing.assert_frame_equal(gpu[same], cpu[same])
    assert set(gpu.strategy) == {"none", "gup", "lup", "lsp", "slim"}
    assert list(gpu.nonzero) == pytest.approx(list(cpu.nonzero), rel=0.02)
    # Kernels round differently, so training and the choice of weights part a little.
    finetuned = gpu.recovery == "finetune"
    assert list(gpu.accuracy[finetuned]) == pytest.approx(list(cpu.accuracy[finetuned]), abs=0.1)
    assert gpu.accuracy[finetuned].min() > 0.5
    assert (gpu.latency_ms > 0).all()

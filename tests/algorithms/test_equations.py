"""Every algorithm beside a float64 matrix form of its equations, after every step.

The nodes train a linear layer as they would any user's model, through `Dataset.batch` and autograd. The oracle shares
no code with them: it has its own gradient, mixing matrices and compressors, and takes from them only what is drawn
at random, such as the first weights and the shards. Row i of X is node i's weights and bias. A batch is a whole
shard, unless a test says otherwise.
"""

import asyncio
import math
from functools import partial

import numpy as np
import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.contract.plan import Plan
from gossiplab_node.transport.node_pb2 import Order
from gossiplab_node.transport.router import Router, Threads
from gossiplab_node.worker.host import Host

N, FEATURES, CLASSES, STEPS = 5, 7, 3, 36
D = CLASSES * (FEATURES + 1)
I = np.eye(N)  # noqa: E741
RING = (I + np.roll(I, 1, 0) + np.roll(I, -1, 0)) / 3
STAR = np.array([[1, 1, 1, 1, 1], [1, 4, 0, 0, 0], [1, 0, 4, 0, 0], [1, 0, 0, 4, 0], [1, 0, 0, 0, 4]]) / 5
DAG = [[0, 1], [0, 2], [1, 2], [2, 3], [1, 4], [3, 4], [0, 4]]
CYCLIC = [*DAG, [4, 0]]


def lr(t):
    return 4 / (t + 10)


def hears(edges):
    matrix = I.copy()
    for sender, receiver in edges:
        matrix[receiver, sender] = 1
    return matrix


def top(v, k):
    return np.where(np.abs(v) >= np.sort(np.abs(v))[-k], v, 0)


def sign_top(v, k):
    return np.sign(top(v, k)) * np.abs(top(v, k)).sum() / k


class Case:
    """Runs real nodes and an oracle side by side. `mix(Y, t)` gives X after the round that follows step t."""

    def __init__(self, folder):
        random = np.random.default_rng(0)
        self.y = random.integers(CLASSES, size=120)
        self.x = (random.normal(size=(120, FEATURES)) + np.eye(CLASSES, FEATURES)[self.y]).astype(np.float32)
        self.folder = folder
        self.architecture, self.batch_size = {"name": "mlp", "options": {"hidden": []}}, 120
        np.savez(folder / "data.npz", x_train=self.x, y_train=self.y, x_test=self.x, y_test=self.y)

    def gradient(self, row, shard):
        x, y = self.x[shard].astype(np.float64), self.y[shard]
        scores = np.exp(x @ row[:-CLASSES].reshape(CLASSES, -1).T + row[-CLASSES:])
        error = (scores / scores.sum(1, keepdims=True) - np.eye(CLASSES)[y]) / len(y)
        return np.concatenate([(error.T @ x).ravel(), error.sum(0)])

    def check(self, algorithm, mix, topology="ring", faults=(), away=lambda t: [], momentum=0):
        config = {
            "topology": topology,
            "nodes": N,
            "model": self.architecture,
            "data": {"name": str(self.folder / "data.npz"), "partition": "dirichlet"},
            "train": {
                "steps": STEPS,
                "batch_size": self.batch_size,
                "lr": {"name": "inverse_time", "scale": 4, "offset": 10},
            },
            "algorithm": algorithm,
            "faults": list(faults),
        }
        config["train"] |= {"device": "cpu", "momentum": momentum, "nesterov": momentum > 0}
        asyncio.run(self._check(load_experiment(config).experiment, mix, away, momentum))

    async def _check(self, experiment, mix, away, momentum):
        data, loop = prepare(experiment), asyncio.get_running_loop()
        plan = Plan(experiment=experiment, name="", runtime="", folder=self.folder, data=data, addresses=[""])
        host = Host(plan, 0, Router(0, plan.worker_of, None, Threads(loop, loop), 1, pytest.fail))
        await host.prepare(Order())
        self.nodes, self.shards = host.nodes, host.task.dataset.split.shards
        assert sorted(np.concatenate(self.shards)) == list(range(len(self.y)))
        self.start = self.weights()[0]
        X, velocity = np.tile(self.start, (N, 1)), np.zeros((N, D))
        self.begin()
        for t in range(STEPS):
            await host.train(Order(step=t + 1))
            for i in set(range(N)) - set(away(t)):
                gradient = self.gradient(self.model(X)[i], self.batch(i, t))
                velocity[i] = momentum * velocity[i] + gradient
                X[i] -= lr(t) * (gradient + momentum * velocity[i])
            if (t + 1) % (experiment.algorithm.local_steps or 1) == 0:
                X = mix(X, t)
            np.testing.assert_allclose(self.weights(), self.model(X), atol=5e-6, rtol=0, err_msg=f"step {t}")
        assert np.abs(X - self.start).max() > 0.3

    def weights(self):
        return np.stack([node.learner.model.weights.double().numpy() for node in self.nodes])

    def begin(self):
        """Is called once the nodes exist, before their first step."""

    def batch(self, node, t):
        return self.shards[node]

    def model(self, X):
        return X


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "data"))
    return Case(tmp_path)


class SparqOracle:
    """It keeps the estimates as differences from the first weights, which the mixing does not notice."""

    def __init__(self, case, mixing, compress, gamma, c):
        self.case = case
        self.mixing, self.compress, self.gamma, self.c = mixing, compress, gamma, c
        self.estimates, self.spoke = np.zeros((N, D)), []

    def __call__(self, Y, t):
        drift = Y - self.case.start - self.estimates
        self.spoke.append(np.sum(drift**2, axis=1) > self.c(t) * lr(t) ** 2)
        self.estimates += np.stack([self.compress(row) for row in drift]) * self.spoke[-1][:, None]
        return Y + self.gamma * (self.mixing(t) - I) @ self.estimates


def test_local(case):
    case.check("local", lambda Y, t: Y)
    assert not any(node.counters.bytes_sent for node in case.nodes)


@pytest.mark.parametrize(
    ("topology", "W"), [("ring", RING), ("star", STAR), ("complete", np.ones((N, N)) / N)]
)
def test_dpsgd(case, topology, W):
    case.check("dpsgd", lambda Y, t: W @ Y, topology)


def test_the_softmax_model_follows_the_same_equations(case):
    case.architecture = "softmax"
    case.check("dpsgd", lambda Y, t: RING @ Y)


def test_small_batches_carry_their_own_labels_and_pass_over_each_shard(case):
    rows, seen = {row.tobytes(): index for index, row in enumerate(case.x)}, [[] for _ in range(N)]

    def watch():
        for node, batches in zip(case.nodes, seen, strict=True):
            node.learner.model.module.register_forward_pre_hook(partial(note, batches))

    def note(batches, module, inputs):
        batches.append([rows[row.tobytes()] for row in inputs[0].numpy()])

    case.batch_size, case.begin, case.batch = 4, watch, lambda node, t: seen[node][t]
    case.check("dpsgd", lambda Y, t: RING @ Y)
    for shard, batches in zip(case.shards, seen, strict=True):
        assert {len(set(batch)) for batch in batches} == {min(4, len(shard))}
        assert set(np.concatenate(batches[: math.ceil(len(shard) / 4)])) == set(shard)


def test_consensus(case):
    W = hears(DAG) / hears(DAG).sum(1, keepdims=True)
    case.check({"name": "consensus", "local_steps": 3}, lambda Y, t: W @ Y, {"directed": True, "edges": DAG})


def test_ring_allreduce_is_the_mean_for_its_share_of_bytes(case):
    case.check({"name": "ring_allreduce", "local_steps": 2}, lambda Y, t: np.tile(Y.mean(0), (N, 1)))
    assert sum(node.counters.payload_bytes for node in case.nodes) == STEPS // 2 * 2 * (N - 1) * 4 * D
    assert [list(node.counters.sent) for node in case.nodes] == [[1], [2], [3], [4], [0]]
    assert len({node.learner.model.weights.numpy().tobytes() for node in case.nodes}) == 1


@pytest.mark.parametrize("share", [1, 0.4])
def test_fedavg(case, share):
    drawn, sent = set(), np.zeros(N)

    def mix(Y, t):
        """A round's participants are the clients that sent their weights, and the hub if they are one too few."""
        before = sent.copy()
        sent[:] = [node.counters.payload_bytes for node in case.nodes]
        clients = [k for k in range(1, N) if sent[k] > before[k]]
        chosen = clients if len(clients) == N * share else [0, *clients]
        drawn.add(tuple(chosen))
        return np.tile(np.average(Y[chosen], 0, [len(case.shards[k]) for k in chosen]), (N, 1))

    case.check({"name": "fedavg", "local_steps": 3, "participation": share}, mix, "star")
    assert {len(chosen) for chosen in drawn} == {N * share}
    assert len(drawn) > 1 or share == 1
    assert len(set(map(len, case.shards))) > 1


def test_push_sum(case):
    P, mass = hears(CYCLIC) / hears(CYCLIC).sum(0), np.ones((N, 1))

    def mix(Y, t):
        mass[:] = P @ mass
        return P @ Y

    case.model = lambda X: X / mass
    case.check({"name": "push_sum", "local_steps": 2}, mix, {"directed": True, "edges": CYCLIC})
    assert np.ptp(mass) > 0.5


COMPRESSORS = {
    "identity": lambda v: v,
    "topk": lambda v: top(v, 6),
    "sign_topk": lambda v: sign_top(v, 6),
    "sign": lambda v: np.sign(v) * np.abs(v).mean(),
}


def compressor(name):
    return {"name": name, "ratio": 0.25} if "topk" in name else name


@pytest.mark.parametrize("name", COMPRESSORS)
def test_choco(case, name):
    oracle = SparqOracle(case, lambda t: RING, COMPRESSORS[name], 0.3, lambda t: 0)
    case.check({"name": "choco", "compressor": compressor(name), "consensus_step": 0.3}, oracle)


@pytest.mark.parametrize("momentum", [0, 0.5])
@pytest.mark.parametrize(("topology", "W"), [("ring", RING), ("star", STAR)])
@pytest.mark.parametrize("name", ["topk", "sign_topk"])
def test_sparq_with_silent_nodes(case, name, topology, W, momentum):
    oracle = SparqOracle(case, lambda t: W, COMPRESSORS[name], 0.3, lambda t: 0.6 * (t + 1) ** 0.5)
    algorithm = {"name": "sparq", "local_steps": 2, "compressor": compressor(name), "consensus_step": 0.3}
    trigger = {"name": "power", "scale": 0.6, "exponent": 0.5}
    case.check(algorithm | {"trigger": trigger}, oracle, topology, momentum=momentum)
    spoke = np.array(oracle.spoke)
    assert sum(0 < row.sum() < N for row in spoke) >= 5
    assert [node.counters.silent_rounds for node in case.nodes] == (~spoke).sum(0).tolist()


FAULTS = [
    {"name": "leave", "node": 2, "start": 5, "end": 17},
    {"name": "cut", "link": [4, 0], "start": 11, "end": 25},
    {"name": "straggle", "node": 1, "delay": "1ms", "start": 3, "end": 9},
]


def away(t):
    return [2] if 5 <= t < 17 else []


def repaired(whole, t):
    W = whole.copy()
    W[away(t)] = W[:, away(t)] = 0
    if 11 <= t < 25:
        W[0, 4] = W[4, 0] = 0
    return W + np.diag(1 - W.sum(1))


def test_dpsgd_under_faults(case):
    case.check("dpsgd", lambda Y, t: repaired(RING, t) @ Y, faults=FAULTS, away=away)


def test_sparq_under_faults_pays_for_bringing_estimates_back_in_step(case):
    oracle = SparqOracle(case, lambda t: repaired(RING, t), COMPRESSORS["sign"], 0.3, lambda t: 0)
    algorithm = {"name": "sparq", "local_steps": 2, "compressor": "sign", "consensus_step": 0.3, "trigger": 0}
    case.check(algorithm, oracle, faults=FAULTS, away=away)
    messages = sum(np.count_nonzero(repaired(RING, t)) - N for t in range(1, STEPS, 2))
    returned_links, sign_bytes = 3, 4 + D // 8
    payload = sum(node.counters.payload_bytes for node in case.nodes)
    assert payload == messages * sign_bytes + 2 * returned_links * 4 * D


def test_the_ring_closes_around_faults(case):
    def mix(Y, t):
        present = [i for i in range(N) if i not in away(t)]
        Y[present] = Y[present].mean(0)
        return Y

    case.check("ring_allreduce", mix, faults=FAULTS, away=away)
    assert 3 in case.nodes[1].counters.sent


def test_fedavg_leaves_out_who_cannot_reach_the_hub(case):
    def mix(Y, t):
        reached = np.flatnonzero(repaired(STAR, t)[0])
        Y[reached] = np.average(Y[reached], 0, [len(case.shards[k]) for k in reached])
        return Y

    case.check({"name": "fedavg", "local_steps": 2}, mix, "star", faults=FAULTS, away=away)


class LeanOracle:
    """Takes the links in the order given. These inputs have no spatial axes, so the basis is the plain one."""

    def __init__(self, case, links, period, up=lambda i, j, t: True):
        self.case, self.links, self.period, self.up = case, links, period, up
        self.degrees = np.bincount(np.ravel(links))
        self.z, self.c = np.zeros((2, len(links), D))
        self.last_sent = np.zeros((len(links), 2, D))

    def __call__(self, Y, t):
        now = (t + 1) // self.period
        self.c *= lr(t) / lr(t - self.period)
        links = [(e, i, j) for e, (i, j) in enumerate(self.links) if self.up(i, j, t)]
        for e, i, j in links:
            Y[i] += self.c[e]
            Y[j] -= self.c[e]
        for e, i, j in links:
            q = np.stack([sign_top(Y[end] - self.case.start - self.z[e], 6) for end in (i, j)])
            Y[i] += (q[1] - q[0]) / 2
            Y[j] -= (q[1] - q[0]) / 2
            self.z[e] += q.mean(0)
            speeds = q / (now - self.last_sent[e])
            self.c[e] += (speeds[1] - speeds[0]) / max(2, *self.degrees[[i, j]])
            self.last_sent[e][q != 0] = now
        return Y


LEAN = {"name": "lean_gossip", "local_steps": 2, "density": 0.25}
RING_TURNS = [(0, 1), (2, 3), (0, 4), (1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("topology", "links"), [("ring", RING_TURNS), ("star", [(0, leaf) for leaf in range(1, N)])]
)
def test_lean_gossip(case, topology, links):
    oracle = LeanOracle(case, links, 2)
    case.check(LEAN, oracle, topology)
    assert np.abs(oracle.c).max() > 1e-3


def test_lean_gossip_under_faults_pays_nothing_for_a_link_that_returns(case):
    oracle = LeanOracle(case, RING_TURNS, 2, up=lambda i, j, t: repaired(RING, t)[i, j] > 0)
    case.check(LEAN, oracle, faults=FAULTS, away=away)
    messages = sum(np.count_nonzero(repaired(RING, t)) - N for t in range(1, STEPS, 2))
    assert sum(node.counters.payload_bytes for node in case.nodes) < messages * 12

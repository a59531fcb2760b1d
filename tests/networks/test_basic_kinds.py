import networkx as nx
import numpy as np
import pytest

import veridic
from veridic.engine.cast import run_keys
from veridic.networks import links as links_module

COIN = veridic.Categorical(symbols=[0, 1], probabilities={"a": [0.51, 0.49], "b": [0.49, 0.51]})


def team(network, names="pqrs"):
    return veridic.Scenario(
        hypotheses=["a", "b"], faults=0, agents=dict.fromkeys(names, COIN), network=network
    )


def heard(network, steps, names="pqrs"):
    """Per step, each link as the sender's name and the listener's."""
    links = team(network, names).setting.topology.stream(run_keys(0, np.arange(1)), np.zeros((1, 1), int))(
        np.arange(1), 1, steps
    )
    triples = list(zip(*links.graphs.pairs(len(names)), strict=True))
    return [{names[j] + names[i] for graph, j, i in triples if graph == shown} for shown in links.shown[0]]


def test_fixed_graphs():
    assert heard("complete", 1, "pqr") == [{"pq", "qp", "pr", "rp", "qr", "rq"}]
    assert heard({"kind": "edges", "edges": [["p", "q"], ["q", "p"], ["r", "r"]]}, 2) == [{"pq", "qp"}] * 2
    assert heard({"kind": "edges", "edges": [["p", "q"]], "directed": True}, 1) == [{"pq"}]
    assert heard(nx.DiGraph([("s", "p")]), 1) == [{"sp"}]


@pytest.mark.parametrize("header", ["", "t i j\n"])
def test_contacts_fall_in_their_slots_and_end(header, tmp_path):
    (tmp_path / "met.txt").write_text(header + "100 p q\n119 q r\n160 r s\n120 p s\n")
    network = {"kind": "contacts", "file": str(tmp_path / "met.txt"), "slot": 20}
    assert heard(network, 5) == [{"pq", "qp", "qr", "rq"}, {"ps", "sp"}, set(), {"rs", "sr"}, set()]
    assert heard({**network, "start": 120}, 1) == [{"ps", "sp"}]


def test_an_unknown_agent_in_a_file_is_named_with_its_row(tmp_path):
    (tmp_path / "met.txt").write_text("1 p q\n2 q z\n")
    with pytest.raises(veridic.InputError, match=r"met.txt, (row|line) 2.*unknown agent 'z'"):
        team({"kind": "contacts", "file": str(tmp_path / "met.txt")})


@pytest.mark.parametrize("most_for_all_pairs", [256, 0])
def test_waypoint_agents_keep_their_speed_and_hear_within_range(most_for_all_pairs, monkeypatch):
    monkeypatch.setattr(links_module, "MOST_FOR_ALL_PAIRS", most_for_all_pairs)
    topology = team({"kind": "waypoint", "range": 0.3, "speed": 0.05}, "pqrstuvw").setting.topology
    links = topology.stream(run_keys(0, np.arange(1)), np.zeros((1, 1), int))(np.arange(1), 1, 300)
    moves = np.linalg.norm(np.diff(links.positions, axis=0), axis=-1)
    assert moves.max() == pytest.approx(0.05) == np.median(moves)
    assert 0 < links.positions.min() < 0.1 < 0.9 < links.positions.max() < 1
    near = np.linalg.norm(links.positions[:, :, None] - links.positions[:, None], axis=-1) <= 0.3
    graph, sender, listener = links.graphs.pairs(8)
    assert np.array_equal(
        np.column_stack([graph, listener, sender]), np.argwhere(near & ~np.eye(8, dtype=bool))
    )


def test_loss_drops_its_share_of_messages():
    scenario = team("complete").replace(rule={"name": "sdht", "threshold": 600}, simulation={"steps": 200})
    none, some, every = veridic.compare(scenario, trials=20, set={"loss": [0, 0.3, 1]}).results
    assert none.bits_mean == 200 * 12 * 2 * 64
    assert some.bits_mean / none.bits_mean == pytest.approx(0.7, abs=0.01)
    assert every.bits_mean == 0

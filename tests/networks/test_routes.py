import itertools

import networkx as nx
import numpy as np
import pytest
from oracles.mobile import apart, bound, cell_of, line, random_shuttles

from veridic.errors import InputError
from veridic.networks.grid import Grid


def test_every_leg_of_an_open_grid_is_the_straight_line():
    grid = Grid(6, 5)
    for start, goal in itertools.permutations(range(30), 2):
        assert [start, *grid.leg(start, goal)] == line(start, goal, 6)


def test_shuttles_turn_without_pausing_and_loops_close():
    grid = Grid(3, 3)
    assert grid.shuttle([0, 8]).tolist() == [0, 3, 4, 7, 8, 7, 4, 3]
    assert grid.loop([0, 2, 8, 6]).tolist() == [0, 1, 2, 5, 8, 7, 6, 3]
    assert grid.loop([0, 0, 1, 4, 3]).tolist() == [0, 0, 1, 4, 3]
    assert grid.shuttle([4]).tolist() == grid.loop([4]).tolist() == [4]


@pytest.mark.parametrize("seed", range(5))
def test_legs_around_obstacles_are_shortest_ways(seed):
    generator = np.random.default_rng(seed)
    obstacles = generator.choice(63, 18, replace=False)
    grid = Grid(9, 7, obstacles)
    graph = nx.relabel_nodes(nx.grid_2d_graph(7, 9), lambda cell: cell[0] * 9 + cell[1])
    graph.remove_nodes_from(obstacles)
    for _ in range(30):
        start, goal = generator.choice(list(graph), 2, replace=False).tolist()
        if nx.has_path(graph, start, goal):
            way = [start, *grid.leg(start, goal)]
            assert nx.is_path(graph, way) and way[-1] == goal
            assert len(way) - 1 == nx.shortest_path_length(graph, start, goal)
        else:
            with pytest.raises(InputError, match="no way"):
                grid.leg(start, goal)


@pytest.mark.parametrize("form", ["joint", "factored"])
def test_links_join_the_true_cells_in_range(form):
    network = random_shuttles(1)
    context = bound(form, **network)
    members = np.array([[0, 1, 0, 0], [1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]], bool)
    truth = context.space.encode(members)
    truth[3] = -1
    active = np.array([0, 2, 3])
    links = context.topology.stream(np.arange(4, dtype=np.uint64), truth)(active, 7, 25)
    graphs, senders, listeners = links.graphs.pairs(4)
    for (row, run), offset in itertools.product(enumerate(active), range(25)):
        cells = [cell_of(network, agent, members[run, agent], 7 + offset) for agent in range(4)]
        here = graphs == links.shown[row, offset]
        expected = {
            (i, j) for i, j in itertools.permutations(range(4), 2) if apart(cells[i], cells[j], 7) <= 2
        }
        assert set(zip(senders[here], listeners[here], strict=True)) == expected
        assert (links.positions[links.shown[row, offset]] @ [1, 7]).tolist() == cells


def test_unpatrolled_cells_are_listed():
    topology = bound(width=3, height=3, range=1, routes={"a": [0, 2], "b": 8}, patrol=[1, 4, 8]).topology
    assert topology.unpatrolled().tolist() == [4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"routes": {"a": [0, 9]}}, "routes.a: cell 9 is off the grid"),
        ({"routes": {"a": [[0, 1], [2, 2]]}}, "routes.a: expected a cell's number"),
        ({"routes": {"a": "0-8"}}, "routes.a: expected a cell's number"),
        ({"routes": {"a": []}}, "at least one cell"),
        ({"routes": {"a": {"lop": [0]}}}, "did you mean 'loop'"),
        ({"routes": {"a": {"loop": [0], "shuttle": [0]}}}, "either"),
        ({"obstacles": [8]}, "routes.a: cell 8 is an obstacle"),
        ({"obstacles": [3, 4, 5]}, "no way from cell 0 to cell 8"),
        ({"obstacles": [4], "patrol": [4]}, "patrol: cell 4 is an obstacle"),
        ({"alternatives": {"b": 1}}, "alternatives: unknown agent 'b'"),
        ({"alternatives": {"a": 1}, "hypotheses": ["x", "y"]}, "apply only with"),
        ({"range": -1}, "range must be"),
        ({"width": 10**5, "height": 10**5}, "width × height must be"),
    ],
)
def test_bad_routes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        bound(**{"width": 3, "height": 3, "range": 1, "routes": {"a": [0, 8]}, **change})

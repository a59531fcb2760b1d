"""Each rule's condition by brute force, from its definition, and small scenarios to try it on."""

from itertools import combinations, permutations

import networkx as nx


def team(classes, links, faults, rule="ledger", **network):
    """Agent i reads a normal number whose mean is `classes[i][θ]`. A link is (sender, listener)."""
    hypotheses = [f"h{index}" for index in range(len(classes[0]))]
    edges = {
        "kind": "edges",
        "directed": True,
        "edges": [[f"a{one}", f"a{other}"] for one, other in links or ()],
    }
    return {
        "hypotheses": hypotheses,
        "faults": faults,
        "error": 0.001,
        "rule": rule,
        "network": network if links is None else edges | network,
        "agents": {
            f"a{agent}": {
                "sensor": "gaussian",
                "std": 1.0,
                "mean": dict(zip(hypotheses, map(float, row), strict=True)),
            }
            for agent, row in enumerate(classes)
        },
    }


def sources(classes, one, other):
    return {agent for agent, row in enumerate(classes) if row[one] != row[other]}


def stuck(rule, classes, graphs, faults, liars, truth, rival):
    """The honest agents that never rule out the rival, if the liars are silent and `graphs` repeat for ever."""
    honest = set(range(len(classes))) - set(liars)
    graphs = [graph.subgraph(honest) for graph in graphs]
    union, knowing = nx.compose_all(graphs), sources(classes, truth, rival) & honest
    reaching = {agent: knowing & (nx.ancestors(union, agent) | {agent}) for agent in honest}
    if rule == "ledger":
        return {agent for agent in honest - knowing if len(reaching[agent]) <= faults}
    if rule == "vote":
        return {
            agent for agent in honest if len(reaching[agent]) < len(sources(classes, truth, rival)) - faults
        }
    if rule in ("adht", "sdht"):
        sets = [sources(classes, rival, other) for other in range(len(classes[0])) if other != rival]
        return {
            agent
            for agent in honest - knowing
            if not any(
                all(len({agent, *graph.predecessors(agent)} & members) > 2 * faults for members in sets)
                for graph in (graphs if rule == "sdht" else [union])
            )
        }
    for _ in honest:
        for graph in graphs:
            for agent in honest:
                heard = set(graph.predecessors(agent))
                if len(heard) > 2 * faults and len(heard & knowing) > faults:
                    knowing.add(agent)
    return honest - knowing


def solvable(rule, classes, graphs, faults):
    return not any(
        stuck(rule, classes, graphs, faults, liars, *pair)
        for liars in combinations(range(len(classes)), faults)
        for pair in permutations(range(len(classes[0])), 2)
    )

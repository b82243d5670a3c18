"""Searches on adjacency lists, where `targets[i]` holds the nodes that i leads to.

Every `check` runs these, and importing networkx would take longer than all of them.
"""

from collections.abc import Iterator, Sequence, Set

Adjacency = Sequence[Sequence[int]]

_SEARCH_BUDGET = 300_000


def reach(targets: Adjacency, start: int, avoid: Set[int] = frozenset()) -> set[int]:
    """`start` and all that it leads to without passing through `avoid`."""
    seen, frontier = {start}, [start]
    while frontier:
        new = set(targets[frontier.pop()]) - seen - avoid
        seen |= new
        frontier += new
    return seen


def parts(targets: Adjacency) -> dict[int, set[int]]:
    """What each search newly reaches, by its start: the lowest node that no earlier search reached."""
    found: dict[int, set[int]] = {}
    seen: set[int] = set()
    for node in range(len(targets)):
        if node not in seen:
            found[node] = reach(targets, node, seen)
            seen |= found[node]
    return found


def find_cycle(targets: Adjacency) -> list[int] | None:
    """A cycle through all nodes: 0, 1, 2, ... if that is one, or what a bounded backtracking finds."""
    nodes = len(targets)
    if nodes == 1 or all((node + 1) % nodes in targets[node] for node in range(nodes)):
        return list(range(nodes))
    path, visited, budget = [0], {0}, _SEARCH_BUDGET

    def onward(node: int) -> Iterator[int]:
        """Warnsdorff's rule: first the node with the fewest ways on."""
        nonlocal budget
        free = [other for other in targets[node] if other not in visited]
        budget -= len(targets[node]) + sum(len(targets[other]) for other in free)
        return iter(sorted(free, key=lambda other: len(set(targets[other]) - visited)))

    choices = [onward(0)]
    while choices and budget > 0:
        if (node := next(choices[-1], None)) is None:
            choices.pop()
            visited.remove(path.pop())
            continue
        path.append(node)
        visited.add(node)
        if len(path) == nodes and 0 in targets[node]:
            return path
        choices.append(onward(node))
    return None

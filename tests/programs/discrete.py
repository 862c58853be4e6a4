"""Dynamic programming and graph algorithms on arrays."""

import heapq

import numpy as np

from ._inputs import seeded


def random_graph(rng, n, density=0.3):
    """Weights of a strongly connected graph; zero means no edge."""
    edges = (rng.random((n, n)) < density) | np.roll(np.eye(n, dtype=bool), 1, axis=1)
    np.fill_diagonal(edges, False)
    return edges * rng.uniform(1, 10, (n, n))


def edit_distance(a, b):
    if len(a) < len(b):
        return edit_distance(b, a)
    D = np.zeros((len(a) + 1, len(b) + 1), dtype=int)
    D[:, 0] = range(len(a) + 1)
    D[0, :] = range(len(b) + 1)
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            cost = 0 if x == y else 1
            D[i, j] = min(D[i - 1, j] + 1, D[i, j - 1] + 1, D[i - 1, j - 1] + cost)
    return int(D[-1, -1])


def case_edit_distance():
    """Levenshtein distance between integer sequences."""
    return edit_distance, seeded(
        lambda rng, n=18: (rng.integers(0, 4, n), rng.integers(0, 4, 14)), n=6
    )


def knapsack(weights, values, capacity):
    n = len(weights)
    best = np.zeros((n + 1, capacity + 1), dtype=np.int64)
    for i in range(1, n + 1):
        for w in range(capacity + 1):
            best[i][w] = best[i - 1][w]
            if weights[i - 1] <= w:
                best[i][w] = max(best[i][w], best[i - 1][w - weights[i - 1]] + values[i - 1])
    chosen = []
    w = capacity
    for i in range(n, 0, -1):
        if best[i][w] != best[i - 1][w]:
            chosen.append(i - 1)
            w -= weights[i - 1]
    return best[n][capacity], chosen[::-1]


def case_knapsack():
    """0/1 knapsack, returning a Python list of the chosen items."""
    return knapsack, seeded(lambda rng: (rng.integers(2, 12, 9), rng.integers(5, 90, 9), 25))


def viterbi(obs, start, trans, emit):
    T, K = len(obs), len(start)
    log_trans = np.log(trans)
    delta = np.empty((T, K))
    back = np.zeros((T, K), dtype=np.intp)
    delta[0] = np.log(start) + np.log(emit[:, obs[0]])
    for t in range(1, T):
        scores = delta[t - 1][:, None] + log_trans
        back[t] = scores.argmax(axis=0)
        delta[t] = scores.max(axis=0) + np.log(emit[:, obs[t]])
    path = [int(np.argmax(delta[-1]))]
    for t in range(T - 1, 0, -1):
        path.insert(0, back[t, path[0]])
    return np.array(path), delta[-1].max()


def case_viterbi():
    """Most likely state path of a hidden Markov model."""

    def make(rng, T=20):
        # No symbol repeats, since repeats let reordered paths tie exactly.
        start, trans = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(4), 4)
        return rng.permutation(24)[:T], start, trans, rng.dirichlet(np.ones(24), 4)

    return viterbi, seeded(make, T=7)


def dtw(x, y, window=5):
    n, m = len(x), len(y)
    window = max(window, abs(n - m))
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0
    for i in range(1, n + 1):
        for j in range(max(1, i - window), min(m, i + window) + 1):
            d = np.linalg.norm(x[i - 1] - y[j - 1])
            cost[i, j] = d + np.min([cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1]])
    return cost[n, m] / (n + m)


def case_dtw():
    """Dynamic time warping inside a band, with infinite borders."""
    return dtw, seeded(lambda rng: (rng.normal(size=(16, 3)), rng.normal(size=(13, 3))))


def dijkstra(W, source):
    n = W.shape[0]
    dist = np.full(n, float("inf"))
    parent = -np.ones(n, dtype=int)
    dist[source] = 0.0
    queue = [(0.0, source)]
    while queue:
        d, u = heapq.heappop(queue)
        if d > dist[u]:
            continue
        for v in np.nonzero(W[u])[0]:
            if d + W[u, v] < dist[v]:
                dist[v] = d + W[u, v]
                parent[v] = u
                heapq.heappush(queue, (dist[v], v))
    return dist, parent


def case_dijkstra():
    """Shortest paths with a heap of tuples."""
    return dijkstra, seeded(lambda rng: (random_graph(rng, 12), int(rng.integers(12))))


def floyd_warshall(W):
    dist = np.where(W > 0, W, np.inf)
    dist[np.diag_indices_from(dist)] = 0
    for k in range(len(dist)):
        np.minimum(dist, dist[:, k, None] + dist[None, k, :], out=dist)
    reachable = np.isfinite(dist)
    return dist, dist[reachable].max()


def case_floyd_warshall():
    """All-pairs shortest paths and the diameter, with `out=`."""
    return floyd_warshall, seeded(lambda rng, n=11: (random_graph(rng, n),), n=6)


def find(parent, i):
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


def kruskal(n, edges, weights):
    parent = np.arange(n)
    size = np.ones(n, dtype=int)
    in_tree = np.zeros(len(edges), dtype=bool)
    for e in np.argsort(weights):
        u, v = edges[e]
        a, b = find(parent, u), find(parent, v)
        if a == b:
            continue
        if size[a] < size[b]:
            a, b = b, a
        parent[b] = a
        size[a] += size[b]
        in_tree[e] = True
        if size[a] == n:
            break
    return in_tree, weights[in_tree].sum()


def case_kruskal():
    """Minimum spanning forest with union-find in a helper that mutates its argument."""
    return kruskal, seeded(lambda rng: (12, rng.integers(0, 12, (35, 2)), rng.random(35)))


def pagerank(src, dst, n, damping=0.85, tol=1e-6):
    degree = np.bincount(src, minlength=n)
    dangling = degree == 0
    rank = np.ones(n) / n
    change = np.inf
    while change > tol:
        new = np.zeros(n)
        np.add.at(new, dst, rank[src] / degree[src])
        new = damping * (new + rank[dangling].sum() / n) + (1 - damping) / n
        change = np.linalg.norm(new - rank, ord=1)
        rank = new
    return rank


def case_pagerank():
    """PageRank on an edge list, by scatter-add until convergence."""
    return pagerank, seeded(lambda rng: (rng.integers(0, 20, 45), rng.integers(0, 20, 45), 20))

"""Classical supervised and unsupervised learning."""

import numpy as np
from scipy.special import expit, logsumexp

from ._inputs import seeded


def blobs(rng, n, d, k):
    y = rng.permutation(np.arange(n) % k)
    return rng.normal(0, 1.5, (k, d))[y] + rng.normal(size=(n, d)), y


def kmeans(X, k, max_iter=50):
    rng = np.random.RandomState(42)
    centroids = X[rng.choice(len(X), k, replace=False)]
    for _ in range(max_iter):
        distances = np.linalg.norm(X[:, None] - centroids, axis=2)
        labels = np.argmin(distances, axis=1)
        previous = centroids.copy()
        for j in range(k):
            members = X[labels == j]
            if len(members) > 0:
                centroids[j] = members.mean(axis=0)
        if np.allclose(centroids, previous):
            break
    return centroids, labels, ((X - centroids[labels]) ** 2).sum()


def case_kmeans():
    """Lloyd's algorithm from a random start, with a masked mean for each cluster."""
    return kmeans, seeded(lambda rng, n=60, k=3: (blobs(rng, n, 2, k)[0], k), n=40, k=4)


def log_gaussian(X, mean, cov):
    diff = X - mean
    _, logdet = np.linalg.slogdet(2 * np.pi * cov)
    return -0.5 * (logdet + np.sum(diff @ np.linalg.inv(cov) * diff, axis=1))


def gaussian_mixture(X, k=2, n_iter=6):
    n, d = X.shape
    weights = np.ones(k) / k
    means = X[:k].copy()
    covs = [np.cov(X, rowvar=False) for _ in range(k)]
    history = []
    for _ in range(n_iter):
        log_p = np.column_stack([log_gaussian(X, m, c) for m, c in zip(means, covs)])
        log_p += np.log(weights)
        total = logsumexp(log_p, axis=1, keepdims=True)
        history.append(float(total.mean()))
        resp = np.exp(log_p - total)
        mass = resp.sum(0)
        weights = mass / n
        for j in range(k):
            means[j] = resp[:, j] @ X / mass[j]
            diff = X - means[j]
            covs[j] = (resp[:, j] * diff.T) @ diff / mass[j]
            covs[j].flat[:: d + 1] += 1e-3
    return weights, means, covs, history


def case_gaussian_mixture():
    """Expectation maximisation with lists of covariances and log-likelihoods."""
    return gaussian_mixture, seeded(lambda rng: (blobs(rng, 70, 2, 2)[0],))


class LogisticRegression:
    def __init__(self, l2=1.0, tol=1e-5):
        self.l2 = l2
        self.tol = tol
        self.coef_ = None

    def fit(self, X, y):
        X = np.c_[np.ones(len(X)), X]
        self.coef_ = np.zeros(X.shape[1])
        for _ in range(25):
            p = expit(X @ self.coef_)
            gradient = X.T @ (p - y) + self.l2 * self.coef_
            hessian = X.T @ np.diag(p * (1 - p)) @ X + self.l2 * np.eye(X.shape[1])
            step = np.linalg.solve(hessian, gradient)
            self.coef_ -= step
            if np.abs(step).max() < self.tol:
                break
        return self

    def predict_proba(self, X):
        return expit(X @ self.coef_[1:] + self.coef_[0])


def fit_and_score(X, y):
    split = int(0.75 * len(X))
    model = LogisticRegression().fit(X[:split], y[:split])
    p = model.predict_proba(X[split:])
    return model.coef_, np.mean((p > 0.5) == y[split:])


def case_logistic_regression():
    """An estimator built, fitted by Newton's method and scored inside the function."""
    return fit_and_score, seeded(lambda rng: blobs(rng, 48, 3, 2))


def soft_threshold(rho, lam):
    if rho > lam:
        return rho - lam
    elif rho < -lam:
        return rho + lam
    return 0


def lasso(X, y, lam, sweeps=15):
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    residual = y - y.mean()
    n, d = X.shape
    w = np.zeros(d)
    for _ in range(sweeps):
        for j in range(d):
            residual += X[:, j] * w[j]
            w[j] = soft_threshold(X[:, j] @ residual / n, lam)
            residual -= X[:, j] * w[j]
    return w, np.count_nonzero(w)


def case_lasso():
    """Coordinate descent with a helper that returns a float or the integer zero."""

    def make(rng):
        X = rng.normal(size=(30, 6))
        return X, X @ [2, 0, -1.5, 0, 0, 0.7] + rng.normal(0, 0.2, 30), 0.15

    return lasso, seeded(make)


def grow_tree(X, y, depth, min_leaf=4):
    if depth == 0 or len(y) < 2 * min_leaf:
        return {"value": y.mean()}
    best = None
    for feature in range(X.shape[1]):
        order = np.argsort(X[:, feature])
        xs, ys = X[order, feature], y[order]
        for i in range(min_leaf, len(y) - min_leaf + 1):
            loss = i * np.var(ys[:i]) + (len(y) - i) * np.var(ys[i:])
            if best is None or loss < best[0] - 1e-9:
                best = (loss, feature, (xs[i - 1] + xs[i]) / 2)
    _, feature, threshold = best
    left = X[:, feature] < threshold
    return {
        "feature": feature,
        "threshold": threshold,
        "left": grow_tree(X[left], y[left], depth - 1),
        "right": grow_tree(X[~left], y[~left], depth - 1),
    }


def regression_tree(X, y, queries):
    root = grow_tree(X, y, depth=2)
    predictions = []
    for x in queries:
        node = root
        while "value" not in node:
            node = node["left"] if x[node["feature"]] < node["threshold"] else node["right"]
        predictions.append(node["value"])
    return np.array(predictions)


def case_regression_tree():
    """A tree of dictionaries, grown by recursion and then walked."""

    def make(rng):
        X = rng.normal(size=(28, 2))
        return X, np.sin(X[:, 0]) + X[:, 1], rng.normal(size=(8, 2))

    return regression_tree, seeded(make)


def knn_predict(X_train, y_train, X_test, k=5):
    d2 = (X_test**2).sum(1)[:, None] - 2 * X_test.dot(X_train.T) + (X_train**2).sum(1)
    predictions = np.zeros(len(X_test), dtype=y_train.dtype)
    for i, row in enumerate(d2):
        nearest = np.argpartition(row, k)[:k]
        classes, votes = np.unique(y_train[nearest], return_counts=True)
        predictions[i] = classes[votes.argmax()]
    return predictions


def case_knn_predict():
    """Nearest-neighbour votes counted with `np.unique`."""

    def make(rng):
        X, y = blobs(rng, 50, 4, 3)
        return X[:40], y[:40], X[40:]

    return knn_predict, seeded(make)


def pca(X, variance=0.9):
    centred = X - np.mean(X, axis=0)
    values, vectors = np.linalg.eigh(np.cov(centred.T))
    order = np.argsort(values)[::-1]
    values, vectors = values[order], vectors[:, order]
    ratio = values / values.sum()
    k = np.argmax(np.cumsum(ratio) >= variance) + 1
    components = vectors[:, :k]
    components *= np.sign(components[np.abs(components).argmax(axis=0), range(k)])
    return centred @ components, ratio[:k]


def case_pca():
    """Principal components, as many as the data needs."""
    return pca, seeded(lambda rng: (rng.normal(size=(40, 6)) * rng.uniform(0.2, 3, 6),))

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from eqgen.surrogates import random_forest


def generate_data(row_count):
    X = np.random.default_rng(0).uniform(size=(row_count, 2))
    return X, X.sum(axis=1)


def test_forest_matches_scikit_learn_below_the_row_limit():
    X, y = generate_data(500)
    reference = RandomForestRegressor(5, random_state=0).fit(X, y)
    assert np.array_equal(random_forest(5).fit(X, y).predict(X), reference.predict(X))


def test_row_limit_bounds_tree_size_and_does_not_persist_to_a_refit():
    forest = random_forest(2).fit(*generate_data(50_000))
    assert all(tree.get_n_leaves() <= 10_000 for tree in forest.estimators_)
    forest.fit(*generate_data(100))
    assert [tree.tree_.weighted_n_node_samples[0] for tree in forest.estimators_] == [100, 100]

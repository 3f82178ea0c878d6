from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_info, threadpool_limits

from eqgen.surrogates import ANFIS, TanhNetwork


@pytest.mark.parametrize("model", [TanhNetwork(max_epochs=3), ANFIS(max_epochs=2)], ids=["network", "ANFIS"])
def test_the_model_is_the_same_on_any_number_of_threads(model):
    X, y = make_friedman1(3000, 15, random_state=0)  # Large enough for BLAS to use its threads.
    predictions = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            predictions.append(clone(model).fit(X, y).predict(X))
    assert np.array_equal(*predictions)


def test_concurrent_fits_restore_the_thread_limit():
    X, y = make_friedman1(200, 5, random_state=0)
    with threadpool_limits(3), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        list(pool.map(lambda seed: TanhNetwork(random_state=seed).fit(X, y), range(8)))
        assert threadpool_info() == before

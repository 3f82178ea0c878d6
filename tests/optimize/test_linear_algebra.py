import numpy as np
import pytest

from eqgen.optimize.linear_algebra import compute_projection_norms, invert_cholesky_factor


@pytest.mark.parametrize("damping", [0.0, 0.03])
def test_inverse_cholesky_factor_matches_numpy(damping):
    columns = np.random.default_rng(1).normal(size=(6, 40)) * np.logspace(-8, 8, 6)[:, None]
    gram = columns @ columns.T
    expected = np.linalg.inv(np.linalg.cholesky(gram + damping * np.diag(gram.diagonal())))
    np.testing.assert_allclose(invert_cholesky_factor(gram, damping), np.tril(expected), rtol=1e-6)


@pytest.mark.parametrize("gram", [[[1.0, 0.0], [0.0, np.inf]], [[1.0, 2.0], [2.0, 1.0]], [[np.nan]]])
def test_invalid_gram_matrix_raises(gram):
    with pytest.raises(np.linalg.LinAlgError):
        invert_cholesky_factor(np.array(gram))


def test_projection_norms_match_least_squares():
    matrix, vectors = np.random.default_rng(2).normal(size=(2, 5, 5))
    spans = np.array([(0, 0), (0, 5), (1, 3), (4, 5), (2, 5)])
    parts = [matrix[:, start:stop] for start, stop in spans]
    expected = [np.sum((part @ np.linalg.lstsq(part, v)[0]) ** 2) for part, v in zip(parts, vectors, strict=True)]
    np.testing.assert_allclose(compute_projection_norms(matrix, spans, vectors), expected)

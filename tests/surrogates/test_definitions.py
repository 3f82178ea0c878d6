import numpy as np
import pytest

from eqgen.core.errors import InputError
from eqgen.model_selection import SplitPlan
from eqgen.surrogates import Definition
from eqgen.surrogates.definitions import list_bundled_names


@pytest.mark.filterwarnings("ignore:This ANFIS has more parameters")
@pytest.mark.parametrize("name", list_bundled_names())
def test_every_bundled_definition_learns_a_smooth_law(name):
    X = np.random.default_rng(0).uniform(1, 2, (130, 2))
    y = X[:, 0] ** 2 / X[:, 1]
    definition = Definition.load(name)
    if definition.model in ("forest", "gradient-boosting"):
        definition = definition.with_settings(n_trees=20 if definition.model == "forest" else 60)
    assert definition.build_estimator().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


@pytest.mark.parametrize("name", ["linear", "forest"])
def test_very_small_inputs_are_not_treated_as_rounding_error(name):
    X = np.random.default_rng(0).uniform(1, 2, (100, 2)) * [1e-12, 1e6]
    definition = Definition(name, name, settings={"n_trees": 10} if name == "forest" else {})
    assert definition.build_estimator().fit(X, 3 * X[:, 0]).score(X, 3 * X[:, 0]) > 0.99


def test_definition_with_bom_and_crlf_is_read(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'model = "network"\r\n[settings]\r\nhidden = [4, 2]\r\n[split]\r\nmethod = "blocked"\r\nshares = [3, 1]\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    definition = Definition.load(path)
    assert (definition.name, definition.split) == ("mine", SplitPlan("blocked", (3, 1)))
    assert definition.build_estimator(seed=7).get_params().items() >= {"random_state": 7, "activation": "tanh"}.items()
    assert definition.build_estimator().hidden == [4, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no model"),
        ("model = network", "not TOML"),
        ('model = "svm"', "Choose one of: anfis"),
        ('format = 2\nmodel = "linear"', "format 2.*Upgrade eqgen"),
        ("model = 3", "model must be text"),
        ('model = "network"\nhidden = 3', '"hidden" is not a key'),
        ('model = "network"\nlogarithms = "yes"', "true or false"),
        ('model = "network"\n[settings]\nhiden = 3', 'Did you mean "hidden"'),
        ('model = "linear"\n[settings]\nhidden = 3', "It has none"),
        ('model = "linear"\n[split]\nmethod = "shuffled"', 'no split "shuffled"'),
        ('model = "linear"\n[split]\nshares = 70', "make no split"),
        ('model = "linear"\n[split]\nratio = [70, 30]', r"not a key of \[split\]"),
        ('model = "network"\n[compare]\nhidden = [2, 0]', "hidden size is 0"),
        ('model = "network"\n[compare]\nshares = [70, 30]', "list of splits"),
        ('model = "anfis"\n[compare]\nhidden = [2]', "only a network"),
    ],
)
def test_error_names_the_file_and_the_invalid_entry(tmp_path, text, message):
    path = tmp_path / "mine.toml"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        Definition.load(path)


def test_unknown_name_suggests_the_closest_match():
    with pytest.raises(InputError, match='Did you mean "neighbors"'):
        Definition.load("neighbours")

import json

import numpy as np
import pandas as pd
import pytest

import eqgen

SPECIAL_TEXTS = ["<script>window.attacked=1</script>", r"50% & up_ \input{x}", '=1+1 */ """ $\\no{$  </option>']


@pytest.fixture(scope="session")
def special_texts():
    return SPECIAL_TEXTS


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Synthetic tests whose headers, unit, levels, studies and file name all contain HTML and LaTeX markup."""
    random, count = np.random.default_rng(0), 90
    d, a, kind = random.uniform(100, 600, count), random.uniform(1, 4, count), np.arange(count) % 3
    shear = 0.4 * d**0.8 / a**0.5 * np.array([1, 1.6, 2.5])[kind] * random.lognormal(0, 0.05, count)
    columns = {
        "study": [f"{SPECIAL_TEXTS[number % 3]} {number}" for number in np.arange(count) // 9],
        "d [mm]": d.round(),
        "<img src=x onerror=attacked=1> [<b>$\\no{$]": a.round(2),
        "kind": np.array(SPECIAL_TEXTS)[kind],
        "V [kN]": shear.round(1),
    }
    path = tmp_path_factory.mktemp("tests") / "50% & up_{x}.csv"
    pd.DataFrame(columns).to_csv(path, index=False)
    return eqgen.read_table(path)


@pytest.fixture(scope="session")
def fit_result(table):
    ledger = {"exclude": [{"rows": [5], "reason": " ".join(SPECIAL_TEXTS)}]}
    steering = {"increasing": ["d"], "compare": ["V = 0.2*d"], "ledger": ledger}
    return eqgen.fit(table, "V", group="study", effort=0.2, max_size=16, n_jobs=1, **steering)


@pytest.fixture(scope="session")
def output_directory(fit_result, tmp_path_factory):
    return fit_result.save(tmp_path_factory.mktemp("study"))[0].parent


@pytest.fixture
def browse(chromium):
    """A function that opens a page. Afterwards the console must be empty, and no other URL may have been requested."""
    opened_urls = []

    def open_page(path, width=1280):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        opened_urls.append(path.as_uri())
        chromium.get(path.as_uri())
        return chromium

    chromium.get("about:blank")
    chromium.get_log("performance")
    yield open_page
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    requested_urls = {
        event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in requested_urls if not url.startswith("data:")} == set(opened_urls)

"""The app in Chromium, as a user works it."""

import json
import shutil
import tomllib
from urllib.parse import urlencode

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
from selenium.webdriver import ActionChains
from typer.testing import CliRunner

from eqgen import Equation
from eqgen.cli import app
from eqgen.web.runs import list_run_directories, load_run
from eqgen.web.workspace import Workspace

MARKUP = '<img src=x onerror="attacked=1">${attacked=1}`</script>'
OUTLIER_ROW = 12
JOB = '//*[contains(@class, "job")]'
DIALOG = '//section[contains(@class, "dialog")]'
FIT_OPTIONS = ["--target", "V", "--where", "d > 110", "--increasing", "d", "--effort", "0.2", "--max-size", "9"]


@pytest.fixture(scope="module")
def tests_file(tmp_path_factory):
    """Synthetic tests with one outlier, whose study labels and one header contain markup."""
    rng = np.random.default_rng(0)
    d, f_c = rng.uniform(100, 900, 48).round(), rng.uniform(20, 80, 48).round(1)
    V = 0.1 * d * np.sqrt(f_c) * rng.lognormal(0, 0.05, 48)
    V[OUTLIER_ROW - 2] *= 3
    columns = {"source": [f"{MARKUP} Lab {letter}" for letter in "ABCDEFGH" for _ in range(6)], MARKUP: "text"}
    path = tmp_path_factory.mktemp("upload") / "beams.csv"
    pd.DataFrame(columns | {"d [mm]": d, "f_c [MPa]": f_c, "V [kN]": V.round(1)}).to_csv(path, index=False)
    return path


def read_study(directory):
    return tomllib.loads((directory / "study.toml").read_text(encoding="utf-8"))


def run_command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--jobs", "1", "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.usefixtures("small_forests", "undrawn_figures")
def test_from_a_file_to_a_design_equation(browser, server, tests_file, tmp_path):
    project = server.directory / "reports" / "beams"
    browser.upload_file(tests_file)
    browser.choose_option("Target", "V [kN]")
    browser.wait_for_text("48 of 48 tests")
    field = browser.enter_text("Use only rows where", "depth > 110")
    browser.wait_for_text("depth", ".q-field--error")
    assert (field.get_attribute("value"), "where" in read_study(project)["tests"]) == ("depth > 110", False)
    browser.enter_text("Use only rows where", "d > 110")
    browser.wait_for_text("47 of 48 tests")
    browser.wait_for_text(f"{MARKUP} Lab A", ".table")

    browser.open_step("Clean")
    browser.click_button("Select 1 row")
    browser.click_button("Exclude")
    browser.click_button("Exclude", DIALOG)
    browser.wait_for_text("Give a reason", ".dialog")
    browser.enter_text("Reason", MARKUP)
    browser.wait_for_text(MARKUP, ".entry")
    assert read_study(project)["ledger"] == {"exclude": [{"rows": [OUTLIER_ROW], "reason": MARKUP}]}

    browser.open_step("Search")
    browser.click_button("rises", '//*[@aria-label="The result as d rises"]')
    browser.enter_text("Largest size", "9")
    browser.choose_option("Effort", "quick")
    browser.wait_until(lambda: read_study(project)["search"]["effort"] == 0.2)
    browser.click_button("Search", JOB)
    browser.find_element('//*[contains(@class, "live")]//*[local-name()="math"]')
    browser.wait_for_text("Run 1")
    expected = run_command(
        "fit", tests_file, *FIT_OPTIONS, "--ledger", project / "study.toml", "--out", tmp_path / "fit"
    )
    assert Equation.load(project / "runs/1/equation.json").text == expected["equation"]["text"]

    browser.open_step("Judge")
    browser.wait_until(lambda: "step=judge" in browser.driver.current_url)
    browser.driver.refresh()
    browser.wait_for_text("held-out tests", ".selected-equation")
    figures = [f"{expected['held_out'][name]:.3f}" for name in ("mean", "cov", "r2")]
    assert browser.read_text(".selected-equation .headline b").split() == [*figures, "46"]
    browser.click_point(browser.list_points("Tests against")[-1])
    browser.wait_for_text(f"{MARKUP} Lab", ".axes")
    shortest = next(point for point in expected["front"] if point["size"] > 1)
    browser.click_point(browser.list_points("Held-out error against")[0])
    browser.wait_for_text(f"{shortest['held_out']['cov']:.3f}", ".selected-equation")
    browser.choose_option("Size", "recommended")

    browser.click_button("Profiler")
    browser.enter_text("d", "400")
    browser.enter_text("f_c", "36")
    prediction = Equation.load(tmp_path / "fit/equation.json").evaluate({"d": 400.0, "f_c": 36.0})
    browser.wait_for_text(f"V = {prediction:.4g} kN", ".prediction")
    browser.enter_text("d", "5000")
    browser.wait_for_text("outside", ".warning")

    browser.click_button("Compare")
    browser.enter_text("Formula", "0.1*d*sqrt(")
    browser.find_element('//label[contains(@class, "q-field--error")][.//*[@aria-label="Formula"]]')
    browser.enter_text("Formula", "0.1*d*sqrt(f_c)")
    frame = pd.read_csv(tests_file).drop(index=OUTLIER_ROW - 2).query("`d [mm]` > 110")
    ratios = frame["V [kN]"] / (0.1 * frame["d [mm]"] * np.sqrt(frame["f_c [MPa]"]))
    browser.wait_for_text(f"{ratios.std() / ratios.mean():.3f}", ".comparison")

    browser.open_step("Issue")
    browser.enter_text("Scatter (COV) of f_c", "0.15")
    browser.click_button("Calibrate")
    browser.wait_for_text("Design value", ".version")
    browser.click_button("Excel, with the tests")
    browser.wait_until((tmp_path / "design.xlsx").exists)
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "design.xlsx") for row in sheet.values for cell in row]
    assert f"by the ledger: {MARKUP}" in cells
    assert browser.driver.execute_script("return window.attacked") is None

    # A copy of the project, opened by a new server, has the run; and `eqgen run` repeats it.
    copy = shutil.copytree(project, tmp_path / "copy")
    assert run_command("run", copy / "study.toml")["held_out"] == expected["held_out"]
    reopened = Workspace(copy).open_project(".")
    assert load_run(reopened, list_run_directories(reopened)[0]).equation.text == expected["equation"]["text"]


def test_two_tabs_share_a_project_and_either_can_stop_its_search(browser, server):
    driver, project = browser.driver, server.directory / "reports" / "synthetic-beams"
    browser.click_button("synthetic-beams")
    browser.open_step("Clean")
    plot = browser.list_points("The tests")[0].find_element("xpath", './ancestor::*[@role="img"]')
    ActionChains(driver, duration=0).move_to_element(plot).click_and_hold().move_by_offset(60, 30).move_by_offset(
        60, 30
    ).release().perform()
    browser.wait_for_text(" selected", ".selection")
    first_tab = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.get(f"{server.address}&{urlencode({'project': project.name, 'step': 'search'})}")
    browser.choose_option("Effort", "exhaustive")
    browser.wait_until(lambda: read_study(project)["search"]["effort"] == 25)
    browser.click_button("Search", JOB)
    browser.wait_for_text("Stop", ".job")
    driver.close()

    driver.switch_to.window(first_tab)
    browser.choose_option("Select a study", "Synthetic B")
    browser.click_button("Exclude")
    browser.enter_text("Reason", "Another test method")
    browser.wait_for_text("Another test method", ".entry")
    study = read_study(project)
    assert (study["search"]["effort"], len(study["ledger"]["exclude"])) == (25, 1)
    browser.open_step("Search")
    processes = psutil.Process(server.process.pid).children()
    browser.click_button("Stop")
    browser.wait_for_text("Stopped")
    assert not all(process.is_running() for process in processes)
    assert list(project.glob("runs/*")) == []


def test_a_bad_file_gives_a_message_and_cells_can_be_pasted_instead(browser, server, tmp_path):
    (path := tmp_path / "damaged.xlsx").write_bytes(b"PK\x03\x04 truncated")
    browser.upload_file(path)
    browser.wait_for_text("damaged.xlsx is damaged", ".drop-zone")
    assert not (server.directory / "reports" / "damaged").exists()
    cells = "d [mm]\tV [kN]\n" + "".join(f"{100 + 7 * row}\t{row},5\n" for row in range(12))
    paste = """const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", arguments[1]);
        arguments[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));"""
    browser.driver.execute_script(paste, browser.find_element('//input[@aria-label="Paste cells"]'), cells)
    browser.wait_for_text("0.5 to 11.5", ".column-table")

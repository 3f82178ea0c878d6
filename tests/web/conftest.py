import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from selenium.common import ElementClickInterceptedException as ClickInterceptedException
from selenium.common import ElementNotInteractableException, NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

TIMEOUT_SECONDS = 150
TRANSIENT_ERRORS = (
    NoSuchElementException,
    StaleElementReferenceException,
    ElementNotInteractableException,
    ClickInterceptedException,
)


class Server(NamedTuple):
    address: str
    directory: Path
    process: subprocess.Popen


@contextmanager
def run_server(directory, *arguments):
    """Run `eqgen app` in `directory`. It must end without a word on standard error."""
    command = [sys.executable, "-m", "eqgen", "app", *arguments, "--no-browser", "--jobs", "1"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())
            assert address, process.stderr.read()
            yield Server(address[0], directory, process)
        finally:
            process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    assert errors == ""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("app")) as running:
        yield running


class Browser:
    """Finds controls as a user does, by their labels, and waits for them."""

    def __init__(self, driver):
        self.driver = driver

    def wait_until(self, condition):
        return WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.15, TRANSIENT_ERRORS).until(lambda _: condition())

    def find_element(self, xpath):
        return self.wait_until(lambda: self.driver.find_element("xpath", xpath))

    def read_text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map(element => element.innerText).join('\\n')"
        return self.driver.execute_script(script, selector)

    def wait_for_text(self, text, selector="body"):
        self.wait_until(lambda: text in self.read_text(selector))

    def click_element(self, xpath):
        def click_once():
            element = self.driver.find_element("xpath", xpath)
            self.driver.execute_script("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
            element.click()
            return True

        self.wait_until(click_once)

    def click_button(self, label, within=""):
        match = f'@aria-label="{label}" or .//*[text()="{label}"]'
        self.click_element(f'{within}//*[self::button or self::a or @role="tab"][{match}]')

    def open_step(self, label):
        self.click_button(label, "//nav")

    def enter_text(self, label, text):
        field = self.find_element(f'//*[self::input or self::textarea][@aria-label="{label}"]')
        self.wait_until(lambda: field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text, Keys.ENTER) or True)
        return field

    def choose_option(self, label, text):
        self.click_element(f'//label[.//*[@aria-label="{label}"]]')
        self.click_element(f'//*[@role="option"][contains(., "{text}")]')
        self.wait_until(lambda: not self.driver.find_elements("css selector", ".q-menu"))

    def upload_file(self, path):
        self.find_element('//input[@type="file"]').send_keys(str(path))

    def list_points(self, description):
        selector = f'[aria-label^="{description}"] .scatterlayer .point'
        return self.wait_until(lambda: self.driver.find_elements("css selector", selector))

    def click_point(self, point):
        ActionChains(self.driver, duration=0).move_to_element(point).pause(0.2).click().perform()


@pytest.fixture
def browser(chromium, server, tmp_path):
    """A laptop's window at the app's address. It must log no error or warning, and request nothing elsewhere."""
    screen = {"width": 1366, "height": 768, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    chromium.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    chromium.get_log("performance")
    chromium.get(server.address)
    yield Browser(chromium)
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if entry["level"] != "INFO"] == []
    events = [json.loads(entry["message"])["message"]["params"] for entry in chromium.get_log("performance")]
    urls = [urlsplit(event.get("request", event).get("url", "")) for event in events]
    assert {url.netloc for url in urls if url.netloc} == {urlsplit(server.address).netloc}

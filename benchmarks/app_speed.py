"""Times the browser app in headless Chromium: python benchmarks/app_speed.py [ROWS ...]

Each time runs from the user's action until the page shows its result. It needs selenium, chromium and chromedriver.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from selenium import webdriver
from synthetic import generate_synthetic_table

_REPEAT_COUNT = 9
_READING_SECONDS = 15  # The time that a user spends on the first two steps, in which the worker process starts.
# Runs ACTION, and resolves at the frame after the value of PROBE has changed to a true one.
_TIMER = """
const done = arguments[0], find = (selector) => document.querySelector(selector);
const click = (text) => document.evaluate(
  `//*[self::button or @role="tab"][@aria-label="${text}" or .//*[text()="${text}"]]`, document).iterateNext().click();
const probe = () => (PROBE), before = probe(), start = performance.now();
ACTION;
const poll = () => probe() && probe() !== before
  ? requestAnimationFrame(() => done((performance.now() - start) / 1000)) : setTimeout(poll, 5);
poll();
"""


def start_chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", *["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    driver.set_window_size(1366, 900)
    driver.command_executor.client_config.timeout = 1000  # The default is shorter than a large study.
    return driver


def measure_actions(driver: webdriver.Chrome, row_count: int) -> None:
    def time_action(action: str, probe: str, timeout: float = 60) -> float:
        driver.set_script_timeout(timeout)
        return driver.execute_async_script(_TIMER.replace("ACTION", action).replace("PROBE", probe))

    def print_median(label: str, get_action: Callable[[int], str], probe: str) -> None:
        seconds = []
        for index in range(_REPEAT_COUNT):
            time.sleep(0.5)
            seconds.append(time_action(get_action(index), probe))
        print(f"  {label}: {statistics.median(seconds):.2f} s", flush=True)

    cells = "[...document.querySelectorAll('.ag-cell[col-id=row]')]"
    last_row = f"Math.max(0, ...{cells}.map((cell) => Number(cell.textContent)))"
    seconds = time_action("click('Clean')", f"Boolean(find('.point') && {last_row})")
    print(f"  open Clean, with its review: {seconds:.2f} s")
    scroll = "getElement(find('.table').id.replace(/\\D+/, '')).api.ensureIndexVisible(%d)"
    print_median("scroll the table", lambda index: scroll % (row_count * (index + 1) // (_REPEAT_COUNT + 1)), last_row)
    box = "find('.js-plotly-plot').emit('plotly_selected', {range: {x: [1, %d], y: [0, 1e9]}})"
    print_median("select a box", lambda index: box % (index + 2), "find('.selection .hint').textContent")
    time_action("click('Search')", "find('.job')?.tagName")
    first = time_action("find('.job button').click()", "find('.live math')?.tagName")
    total = first + time_action("", "find('.run math')?.tagName", timeout=900)
    print(f"  first equation: {first:.1f} s of {total:.1f} s ({first / total:.0%})")
    time_action("click('Judge')", "find('.parity .point')?.tagName")
    points = "find('.parity').data[1].x.join() + find('.size').textContent"
    print_median("step along the front", lambda i: f"click('{('Shorter', 'Longer')[i % 2]} equation')", points)
    print(f"  open the profiler: {time_action("click('Profiler')", "find('.profiles .point')?.tagName"):.2f} s")
    key = "find('.profiles [role=slider]').dispatchEvent(new KeyboardEvent('keydown', {keyCode: %d, bubbles: true}))"
    trace = "find('.profiles > :last-child .js-plotly-plot').data[2].y.join()"
    print_median("move a slider", lambda index: key % (33 + index % 2), trace)


def main() -> None:
    for row_count in map(int, sys.argv[1:] or (1000, 100_000)):
        with tempfile.TemporaryDirectory() as directory:
            generate_synthetic_table(row_count, 8).to_csv(Path(directory, "synthetic.csv"), index=False)
            Path(directory, "study.toml").write_text('format = 1\ndata = "synthetic.csv"\n[tests]\ntarget = "y"\n')
            command = [sys.executable, "-m", "eqgen", "app", directory, "--no-browser"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, start_chromium() as driver:
                try:
                    driver.get(re.findall(r"http://\S+", server.stdout.readline())[0])
                    time.sleep(_READING_SECONDS)
                    print(f"{row_count:,} rows of 8 inputs", flush=True)
                    measure_actions(driver, row_count)
                finally:
                    server.terminate()


if __name__ == "__main__":
    main()

"""`report.html` in a real browser."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

MARKUP = "<img src=x onerror=document.title=1>&amp;"


@pytest.fixture
def browser(tmp_path):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "disable-background-networking",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    options.add_argument("--no-proxy-server")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def test_the_index_leads_to_a_report_that_plays_offline(replay, robot, browser, tmp_path):
    bag, [(name, start_s, end_s)] = robot
    hostile, junk, labels = tmp_path / f"{MARKUP}.mcap", tmp_path / "junk.bag", tmp_path / "labels"
    shutil.copy(bag, hostile)
    junk.write_bytes(b"</script><h1>nothing but junk")
    labels.mkdir()
    (labels / f"{MARKUP}.csv").write_text(f"{name},{start_s},{end_s}")
    flags = "--scale", 0.25, "--samples", 8, "--labels", labels, "--compare", "model=pruned"
    _, metrics = replay(hostile, junk, *flags)

    def find(selector):
        return browser.find_elements(By.CSS_SELECTOR, selector)

    def pictures():
        return [each.get_attribute("src") for each in find(".panels img")]

    browser.get((tmp_path / "result/report.html").as_uri())
    assert "is not a ROS 1 bag" in find("#inputs")[0].text and len(find("h1")) == 1
    browser.find_element(By.LINK_TEXT, MARKUP).click()
    assert browser.title == f"Replay of {MARKUP}.mcap"
    captions = " ".join(each.text for each in find("figcaption"))
    for word in ("Input", "Depth: model=pruned", "Confidence", "Error", "Events"):
        assert word in captions
    baseline = metrics["inputs"][0]["depth"]["baseline"]["mae_mm"]
    assert f"{baseline:,.0f}" in find("#errors tr")[-1].text
    assert "5 to 10" in find("#by_range")[0].text and len(find("#by_confidence tr")) > 3
    assert "gesture" in find("#latency")[0].text and name in find("#confusion0")[0].text
    assert "unknown" in find("#calibration")[0].text

    first = pictures()
    find("#time")[0].send_keys(Keys.END)
    assert find("output")[0].text == "2.40 s" and pictures()[0] != first[0]
    find(".chips button")[0].click()
    assert f"the gesture {name}" in find("#events")[0].text
    assert all(each.get_property("naturalWidth") for each in find("img"))
    before = find("output")[0].text
    find("#play")[0].click()
    WebDriverWait(browser, 60).until(lambda _: find("output")[0].text != before)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []

"""The web page, in headless Chromium."""

import shutil

import pytest

from tests.harness.browser import Browser
from tests.harness.data import ENDLESS, SPREAD, check_of, shuffled_r
from tests.harness.processes import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
MARKUP = "<img src=x onerror='window.injected=1'></pre><script>window.injected=1</script>"


@pytest.fixture
def browser(cluster, tmp_path):
    browser = Browser(tmp_path / "profile")
    yield browser
    browser.close()
    assert not [event for event in browser.events if event["method"] == "Runtime.exceptionThrown"]
    requested = [
        event["params"]["request"]["url"] for event in browser.events if event["method"] == "Network.requestWillBeSent"
    ]
    assert all(url.startswith((cluster.url, "data:")) for url in requested)


def test_it_shows_nothing_without_the_secret(cluster, browser):
    assert cluster.request("/", token="")[0] == 401
    browser.log_in(cluster.url, "wrong")
    browser.await_text("not the secret")
    assert "node-1" not in browser.run("document.querySelector('main').textContent")


def test_it_shows_nodes_jobs_the_graph_and_the_timeline(cluster, browser):
    job = cluster.run(check_of(shuffled_r()), SPREAD, name="a good job")
    browser.log_in(cluster.url, cluster.secret)
    browser.await_text("node-2")
    browser.click(job["id"])
    browser.await_text("499999500000")
    assert browser.run("document.querySelectorAll('svg .block').length") == len(job["blocks"])
    assert browser.run("document.querySelectorAll('svg .attempt').length") == len(job["attempts"])
    browser.click(job["attempts"][0]["container"])
    browser.await_text("task done")


def test_users_text_stays_text(cluster, browser):
    job = cluster.wait(
        cluster.submit(f"SELECT error($m || id) FROM 'r/*.parquet' -- {MARKUP}", name=MARKUP, params={"m": MARKUP}),
        "FAILED",
    )
    browser.log_in(cluster.url, cluster.secret)
    for link, proof in ((None, "Past jobs"), (job["id"], "USER_ERROR"), (job["failure"]["container"], "task failed")):
        if link:
            browser.click(link)
        wait_for(lambda proof=proof: proof in browser.run("document.querySelector('main').textContent"), proof)
        assert MARKUP in browser.run("document.querySelector('main').textContent")
        assert browser.run("[window.injected, document.querySelectorAll('img, main script').length]") == [None, 0]


def test_its_buttons_restart_and_kill(cluster, browser):
    job = cluster.submit(ENDLESS)
    cluster.busy_container(job)
    browser.log_in(f"{cluster.url}/#/jobs/{job}", cluster.secret)
    for kills, label in enumerate(["Restart", "Kill"], 1):
        wait_for(
            lambda kills=kills: browser.run("document.querySelectorAll('td .badge.KILLED').length") == kills - 1,
            "the page",
        )
        browser.click(label)
        wait_for(
            lambda kills=kills: (
                sum(each["job"] == job and each["state"] == "KILLED" for each in cluster.get("containers?all=true"))
                == kills
            ),
            label,
        )
    browser.click("Kill job")
    cluster.wait(job, "KILLED")
    browser.await_text("the job was killed")


def test_another_site_cannot_act_for_a_browser_that_has_the_secret(cluster, browser):
    job = cluster.submit(ENDLESS)
    browser.log_in(cluster.url, cluster.secret)
    browser.await_text("node-1")
    browser.call("Page.navigate", url=f"http://{cluster.agents[0].config['http']}/healthz")
    wait_for(lambda: browser.run("location.pathname") == "/healthz", "the other site")
    post = f"fetch('{cluster.url}/api/v1/jobs/{job}/kill', {{method: 'POST', mode: 'no-cors', credentials: 'include'}})"
    assert browser.run(f"{post}.then(response => response.type, error => 'opaque')") == "opaque"
    browser.events.clear()
    assert cluster.get(f"jobs/{job}?wait=300ms")["state"] == "RUNNING"
    cluster.cli("job", "kill", job)

"""The labelling page, over real HTTP and in a real Chromium."""

import json
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from playwright.sync_api import expect

import rayward
from labeling.store.redis import RedisLog
from tests.support import processes
from tests.support.browsing import client, invited_link, question_on, visit
from tests.support.processes import PATIENCE, QUICK, alive, eventually, family_of, link_of, read_json, started
from tests.support.stopped_run import stopped_run

MARKUP = "<img src=x onerror=alert(1)>"


def test_two_people_label_a_live_run_on_redis_and_a_killed_supervisor_loses_nothing(browser, redis_server, tmp_path):
    run = tmp_path / "run"
    flags = [
        "--invite",
        MARKUP,
        "--set",
        f"labeling.instructions={MARKUP}",
        "--store",
        redis_server.url,
        "--labels",
        40,
    ]
    with started("train", "CartPole-v1", "--out", run, *flags, *QUICK) as process:
        desktop = visit(browser, link_of(run))
        phone = visit(browser, invited_link(run, MARKUP), viewport={"width": 375, "height": 700})
        first = question_on(desktop)
        assert question_on(phone) != first
        expect(phone.locator("#instructions")).to_have_text(MARKUP)
        expect(phone.locator("#you")).to_contain_text(MARKUP)
        assert phone.evaluate("document.documentElement.scrollWidth") <= 375

        desktop.keyboard.press("ArrowLeft")
        expect(desktop.locator("#count")).to_have_text("1 done, 39 left")
        second = question_on(desktop)
        desktop.reload()
        assert question_on(desktop) == second != first
        desktop.keyboard.press("z")
        expect(desktop.locator("#stage")).to_have_attribute("data-question", first)

        for key, button in [("ArrowRight", "Left is better"), ("ArrowUp", "Can\u2019t tell"), ("ArrowDown", "Tie")]:
            # The run asks six questions and waits, so whoever answers early could take the other's last one.
            question_on(phone)
            question_on(desktop)
            desktop.keyboard.press(key)
            phone.get_by_role("button", name=button).click()
        eventually(lambda: read_json(run / "summary.json")["labels"] == 6)
        eventually(lambda: read_json(run / "summary.json")["state"] == "waiting")
        phone.close()

        def answer_until_it_learns():
            for question in client(link_of(run)).get("api/state").json()["questions"]:
                client(link_of(run)).post("api/answers", json={"question": question["id"], "answer": "left"})
            return desktop.locator("#preview").is_visible()

        eventually(answer_until_it_learns)
        expect(desktop.locator("#accuracy")).to_contain_text(re.compile("Not tested yet|foresaw"))
        done = client(link_of(run)).get("api/state").json()["done"]
        family = family_of(process)
        family[0].kill()
        assert process.wait(PATIENCE) == 1
        assert alive(family) == []
        expect(desktop.locator("#problem")).to_be_visible()
        said = "".join(process.communicate())

    def answers(name):
        labels = [label for label in rayward.load_labels(run) if label.labeller == name][:3]
        places = {
            ("first", False): "left",
            ("second", True): "left",
            ("first", True): "right",
            ("second", False): "right",
        }
        return [places.get((label.choice, label.swapped), label.choice) for label in labels]

    assert (answers("owner"), answers(MARKUP)) == (["right", "tie", "skip"], ["left", "skip", "tie"])
    assert len(rayward.load_labels(run)) >= done
    in_redis = RedisLog(redis_server.url, read_json(run / "run.json")["id"]).texts()
    assert sum(key.startswith("label/") for key in in_redis) >= done + 1
    assert link_of(run) in said
    assert redis_server.PASSWORD not in said
    assert not any(redis_server.PASSWORD.encode() in file.read_bytes() for file in run.rglob("*") if file.is_file())


@pytest.fixture
def served(tmp_path):
    run = stopped_run(tmp_path / "run", questions=3)
    with started("serve", run, "--invite", "Ada") as process:
        link_of(run)
        yield run, process


def test_clips_play_pause_and_scrub_in_step_and_the_page_says_why_it_runs_out(browser, served):
    run, _ = served
    page = visit(browser, link_of(run))
    question_on(page)
    reds = (
        "[...document.querySelectorAll('#stage canvas')].map(c => c.getContext('2d').getImageData(9, 9, 1, 1).data[0])"
    )
    eventually(lambda: page.evaluate(reds)[0] > 50)
    page.keyboard.press("Space")
    expect(page.locator("#pause")).to_have_text("Play")
    for frame in (2, 7):
        page.locator("#scrub").fill(str(frame))
        assert page.evaluate(reds) == pytest.approx([20 * frame] * 2, abs=5)
        question = client(link_of(run)).get("api/state").json()["questions"][0]
        for place in ("left", "right"):
            assert page.locator(f"#{place} figcaption").is_visible() == (frame == 7 and question[place]["ended"])
    page.keyboard.press("Escape")
    for _ in range(3):
        question_on(page)
        page.keyboard.press("ArrowUp")
    expect(page.locator("#verdict")).to_contain_text("Training is stopped")
    assert processes.rayward("stop", run).returncode == 0
    assert read_json(run / "summary.json")["labels"] == 3


def test_on_a_full_disk_the_page_says_that_the_label_was_not_saved(browser, served):
    run, process = served
    page, server = visit(browser, link_of(run)), psutil.Process(process.pid)
    question = question_on(page)
    server.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#problem")).to_contain_text("Your label was not saved")
    assert question_on(page) == question
    server.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#count")).to_contain_text("1 done")
    process.send_signal(signal.SIGKILL)
    assert [label.pair_id for label in rayward.load_labels(run)] == [question]


def test_only_the_right_link_on_the_right_site_can_do_things(served):
    run, _ = served
    ada, owner = client(invited_link(run, "Ada")), client(link_of(run))
    stranger = client(link_of(run).replace(read_json(run / "run.json")["token"], "guessé"))
    answer = {"question": ada.get("api/state").json()["questions"][0]["id"], "answer": "left"}
    refused = [
        (403, stranger.get("")),
        (403, stranger.post("api/answers", json=answer)),
        (403, ada.post("api/stop")),
        (403, ada.post("api/instructions", json={"text": "Pick mine."})),
        (403, ada.post("api/keep-teaching", json={"labels": 5})),
        (409, ada.post("api/corrections", json=answer)),
        (403, ada.post("api/invitations", json={"name": "Eve"})),
        (403, ada.post("api/answers", json=answer, headers={"Origin": "https://elsewhere.example"})),
        (413, ada.post("api/answers", json=answer | {"request_id": "x" * 5000})),
        (411, ada.post("api/answers", content=iter([json.dumps(answer).encode()]))),
        (422, ada.post("api/answers", json=answer | {"answer": "both"})),
        (409, ada.post("api/answers", json=answer | {"question": "nothing"})),
    ]
    assert [reply.status_code for _, reply in refused] == [status for status, _ in refused]
    assert owner.get("api/status").json()["labels"] == 0
    assert [ada.post("api/answers", json=answer).json()["done"] for _ in range(2)] == [1, 1]
    assert "Link for Bo" in processes.rayward("serve", run, "--invite", "Bo").stdout
    assert client(invited_link(run, "Bo")).get("api/state").json()["labeller"] == "Bo"


def test_twenty_labellers_at_once_lose_and_duplicate_nothing(tmp_path):
    run, names = stopped_run(tmp_path / "run", questions=100), [f"person {number}" for number in range(20)]

    def work(name):
        acknowledged = []
        with client(invited_link(run, name)) as page:
            while questions := page.get("api/state").json()["questions"]:
                page.post("api/answers", json={"question": questions[0]["id"], "answer": "tie"}).raise_for_status()
                acknowledged.append((questions[0]["id"], name))
        return acknowledged

    with started("serve", run, *(f"--invite={name}" for name in names)), ThreadPoolExecutor(20) as pool:
        link_of(run)
        acknowledged = [answer for answers in pool.map(work, names) for answer in answers]
    assert sorted((label.pair_id, label.labeller) for label in rayward.load_labels(run)) == sorted(acknowledged)
    assert len(acknowledged) == len(dict(acknowledged)) == 100

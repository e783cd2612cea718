"""A whole sitting in a real Chromium, from the first pair to the verdict, and on from there."""

import re
import time

from playwright.sync_api import expect

import rayward
from tests.support import processes, sights
from tests.support.browsing import client, invited_link, question_on, visit
from tests.support.processes import PATIENCE, QUICK, eventually, link_of, read_json, started


def judged(question):
    """The longer clip is the better one, which is all that this task's pictures show."""
    lead = question["right"]["frames"] - question["left"]["frames"]
    return "tie" if not lead else "right" if lead > 0 else "left"


def teach(link, until):
    """Answers through the page's own interface, which is quicker than its keys."""
    with client(link) as page:
        while not until(state := page.get("api/state").json()):
            if state["questions"]:
                question = state["questions"][0]
                page.post("api/answers", json={"question": question["id"], "answer": judged(question)})
            else:
                time.sleep(0.05)
        return state


def test_two_people_teach_through_a_stop_correct_an_answer_get_a_verdict_and_go_on(browser, redis_server, tmp_path):
    run = tmp_path / "run"
    flags = ["--labels", 90, "--steps", 8000, "--invite", "Ada", "--set", "labeling.overlap=0.3", *QUICK]
    flags += ["--set", "pacer.warmup_steps=600", "--set", "actors.epsilon_steps=1500", "--store", redis_server.url]
    password = {"RAYWARD_REDIS_PASSWORD": redis_server.PASSWORD}
    with started("train", f"{sights.__file__}:Tightrope", "--out", run, *flags) as first:
        page = visit(browser, link := link_of(run))
        expect(page.locator("#hint")).to_have_text(sights.Tightrope.metadata["hint"])
        expect(page.locator("#improving")).to_contain_text("Not known yet")
        teach(link, lambda state: state["done"] >= 40)
        page.reload()
        question = question_on(page)
        served = processes.rayward("serve", run)
        assert re.search(rf"{re.escape(link)}\n.*your own link.*\nLink for Ada", served.stdout)
        assert processes.rayward("stop", run).returncode == first.wait(PATIENCE) == 0
    expect(page.locator("#verdict")).to_have_text("Training is stopped")
    expect(page.locator("#problem")).to_be_hidden()

    with started("resume", run, environment=password) as second:
        assert (question_on(page), link_of(run)) == (question, link)
        wrong = teach(link, lambda state: state["questions"] and judged(state["questions"][0]) != "tie")["questions"][0]
        slip = {"question": wrong["id"], "answer": {"left": "right", "right": "left"}[judged(wrong)]}
        client(link).post("api/answers", json=slip)
        state = teach(link, lambda state: "Your part is done" in (state["why_idle"] or ""))
        assert state["left"] > 8, "the budget has kept room for Ada"
        assert re.search(r"^Yes, .* foresaw \d+ of \d+ answers", state["foresight"])
        assert re.search(r"beside the agent that the run began with, .* \d+ better, \d+ worse", state["progress"])

        eventually(lambda: client(link).get("api/history").json()["answers"][0]["disputed"])
        page.get_by_role("button", name="My answers").click()
        item = page.locator(f'#history li[data-question="{wrong["id"]}"]')
        expect(item).to_contain_text("disputes")
        item.get_by_role("button", name=judged(wrong).title()).click()
        expect(item).to_contain_text("Saved.")
        page.get_by_role("button", name="Close").click()
        eventually(lambda: wrong["id"] != client(link).get("api/history").json()["answers"][0]["id"])

        guest = visit(browser, invited_link(run, "Ada"))
        teach(invited_link(run, "Ada"), lambda state: not state["left"])
        for one in (page, guest):
            expect(one.locator("#verdict")).to_have_text("It worked")
            expect(one.locator("#reasons")).to_contain_text("prefers the agent to the untrained one")
            expect(one.locator("#final")).to_be_visible()
        page.mouse.move(5, 5)
        expect(page.locator("#commands")).to_contain_text(f"rayward resume {run} --labels 135")
        expect(guest.locator("#commands")).to_be_empty()
        assert rayward.load_labels(run)[0].labeller == "owner"
        assert sum(bool(label.corrects) for label in rayward.load_labels(run)) == 1

        page.get_by_role("button", name="Keep teaching").click()
        question_on(page)
        expect(page.locator("#count")).to_have_text("90 done, 45 left")
        assert read_json(run / "summary.json")["total_steps"] == 12_000
        expect(page.locator("#behaviour")).to_contain_text("as of step")
        second.terminate()
        assert second.wait(PATIENCE) == 0

    with started("serve", run, environment=password):
        question_on(page)
        expect(page.locator("#behaviour")).to_contain_text("as of step")

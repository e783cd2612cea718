"""What the page does with stray keys, a bad network and a small screen, in a real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import client, question_on, visit
from tests.support.processes import eventually, link_of, read_json, started
from tests.support.stopped_run import stopped_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = stopped_run(tmp_path_factory.mktemp("mishaps") / "run", questions=30)
    with started("serve", run):
        link_of(run)
        yield run


@pytest.fixture
def page(browser, run):
    page = visit(browser, link_of(run))
    question_on(page)
    yield page
    page.close()


def done(run):
    return client(link_of(run)).get("api/state?active=false").json()["done"]


def answer(page, key):
    question = question_on(page)
    page.keyboard.press(key)
    return question


def test_the_arrows_belong_to_the_scrubber_and_the_speed_menu_while_those_are_in_use(page, run):
    before, scrub = done(run), page.locator("#scrub")
    scrub.click(position={"x": 1, "y": 5})
    for key, frame in [("ArrowRight", 1), (".", 2), (".", 3), (",", 2)]:
        page.keyboard.press(key)
        expect(scrub).to_have_value(str(frame))
    page.locator("#speed").focus()
    page.keyboard.press("ArrowUp")
    expect(page.locator("#speed")).to_have_value("0.5")
    expect(page.locator("#left .length")).to_have_text("0.7 s")
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowUp")
    eventually(lambda: done(run) == before + 1)
    page.wait_for_timeout(200)
    assert done(run) == before + 1


def test_no_pair_is_answered_unseen(page, run):
    before = done(run)
    page.evaluate(
        "for (const ms of [0, 60]) setTimeout(() => document.body.dispatchEvent("
        "new KeyboardEvent('keydown', {key: 'ArrowLeft', bubbles: true})), ms)"
    )
    page.wait_for_timeout(200)
    question_on(page)
    assert done(run) == before + 1
    page.get_by_role("button", name="Tie").focus()
    for _ in range(8):
        page.keyboard.down("Enter")
        page.wait_for_timeout(150)
    assert done(run) == before + 2


def test_an_undo_after_a_failed_save_leaves_the_good_answer(page, run):
    before = done(run)
    answer(page, "ArrowLeft")
    eventually(lambda: done(run) == before + 1)
    page.route("**/api/answers", lambda route: route.abort())
    failed = answer(page, "ArrowRight")
    expect(page.locator("#problem")).to_contain_text("was not saved")
    assert question_on(page) == failed
    page.keyboard.press("z")
    expect(page.locator("#problem")).to_be_hidden()
    assert (done(run), question_on(page)) == (before + 1, failed)


def test_a_lost_reply_is_not_called_a_lost_label(page, run):
    before = done(run)
    page.evaluate(
        "said = []; new MutationObserver(() => said.push(problem.textContent)).observe(problem, {childList: true})"
    )
    page.route("**/api/answers", lambda route: (route.fetch(), route.abort()))
    answer(page, "ArrowLeft")
    expect(page.locator("#count")).to_contain_text(f"{before + 1} done")
    assert not any(page.evaluate("said"))


def test_an_answer_given_while_the_network_is_down_arrives_once_and_the_banner_goes(page, run):
    before = done(run)
    page.route("**/api/*", lambda route: route.abort())
    answer(page, "ArrowLeft")
    expect(page.locator("#problem")).to_contain_text("not confirmed yet")
    page.unroute("**/api/*")
    expect(page.locator("#problem")).to_be_hidden()
    assert done(run) == before + 1


def test_clips_that_fail_to_load_say_so_and_come_when_they_can(page):
    page.route("**/api/clips/**", lambda route: route.abort())
    page.reload()
    expect(page.locator("#idle")).to_contain_text("could not be loaded")
    expect(page.get_by_role("button", name="Can\u2019t tell")).to_be_enabled()
    expect(page.get_by_role("button", name="Left is better")).to_be_disabled()
    page.unroute("**/api/clips/**")
    assert question_on(page)


@pytest.mark.parametrize(("width", "height"), [(844, 340), (667, 320), (390, 664)])
def test_on_a_phone_the_clips_and_every_button_are_in_sight(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    for part in page.locator("#stage canvas, #answers button").all():
        expect(part).to_be_in_viewport(ratio=0.99, timeout=2000)


def test_the_owner_edits_the_instructions_for_good(page, run):
    before = done(run)
    page.get_by_role("button", name="Edit").click()
    page.locator("textarea").fill("")
    page.locator("textarea").press_sequentially('"Lazy" <b>, z.')
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#instructions")).to_have_text('"Lazy" <b>, z.')
    assert 'Lazy\\" <b>, z.' in (run / "config.toml").read_text()
    assert (done(run), read_json(run / "run.json")["url"]) == (before, link_of(run))

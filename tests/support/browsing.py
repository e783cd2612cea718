"""Using the labelling page as a person does."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.processes import PATIENCE, eventually, read_json

expect.set_options(timeout=1000 * PATIENCE)


def invited_link(run, name):
    record = read_json(run / "run.json")
    return record["url"].replace(record["token"], record["invitations"][name])


def visit(browser, link, **options):
    page = browser.new_page(**options)
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", lambda error: pytest.fail(str(error)))
    page.goto(link)
    return page


def question_on(page):
    """Waits until a pair can be answered."""
    return eventually(lambda: page.locator("#stage").get_attribute("data-question"))


def client(link):
    return httpx.Client(base_url=link, trust_env=False)

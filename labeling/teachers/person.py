"""People, who take filmed questions from the desk through the page."""

from rayward_core.preferences import Needs

HUMAN = "human"


class Person:
    needs = Needs(pictures=True)

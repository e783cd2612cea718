"""Giving a stored run the Python objects that it was trained with. It keeps only their names."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rayward.config.flags import FLAGS
from rayward.config.schema import Config
from rayward.runs.folder import RunFolder
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.user_code import anchored, module_of, names_an_object

KEYWORDS = {"env": "env.id", **{flag: FLAGS[flag] for flag in ("teacher", "selector", "loss", "encoder")}}


def layer_of(folder: RunFolder, given: Mapping[str, Any], call: str) -> Layer:
    """`given` holds each keyword that the `call` takes, as None if it was left out."""
    stored = folder.read_config()
    names = {keyword: operator.attrgetter(KEYWORDS[keyword])(stored) for keyword in given}
    if missing := [key for key, name in names.items() if names_an_object(name) and given[key] is None]:
        arguments = ", ".join(f"{key}={names[key].strip('<>').replace('lambda', '...')}" for key in missing)
        raise BadInputError(
            f"{folder.path} was trained with Python objects that can't be imported, and a run stores no pickle; "
            f"from Python, give them again: rayward.{call}(run, {arguments})"
        )
    layer = {
        KEYWORDS[keyword]: anchored(target) if isinstance(target, str) else target
        for keyword, target in given.items()
        if target is not None
    }
    if "learner.encoder" in layer and not stored.learner.encoder:
        raise BadInputError(f"{folder.path} was trained with no encoder of its own")
    if "learner.encoder" in layer and stored.reward_model.encoder == stored.learner.encoder:
        layer["reward_model.encoder"] = layer["learner.encoder"]
    return layer


@contextmanager
def advising(config: Config, call: str) -> Iterator[None]:
    """A module that could be imported where the run was trained may not be found from here."""
    try:
        yield
    except BadInputError as error:
        missing = error.__cause__.name if isinstance(error.__cause__, ModuleNotFoundError) else None
        modules = {key: module_of(operator.attrgetter(name)(config)) for key, name in KEYWORDS.items()}
        if not (keywords := [key for key, module in modules.items() if f"{module}.".startswith(f"{missing}.")]):
            raise
        arguments = ", ".join(f"{keyword}=..." for keyword in keywords)
        raise BadInputError(f"{error}; start from its folder, or call rayward.{call}(run, {arguments})") from error

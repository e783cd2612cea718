import re
from pathlib import Path

import pytest

from rayward.config.schema import FIELDS

ROOT = Path(__file__).parents[1]
SECTIONS = "|".join({name.partition(".")[0] for name in FIELDS})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_settings_and_files_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    settings = set(re.findall(rf"(?:`|--set '?)((?:{SECTIONS})\.(?!json|py|KEY)\w+)", text))
    assert settings <= FIELDS.keys()
    assert [target for target in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / target).exists()] == []

"""The figures and the tables are those of the code and of the recorded results."""

import re

import pytest
from PIL import Image

import jaxenv
from docs.generate import BLOCK, PAGES, ROOT, fill, tables
from docs.generate.environments import FAMILIES, find_pictured, picture_name
from docs.make_gallery import GALLERY

TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
GENERATED = [page for page in PAGES if BLOCK.search(TEXTS[page])]
ASKED_FOR = [block[2] for text in TEXTS.values() for block in BLOCK.finditer(text)]


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_is_up_to_date(page):
    assert TEXTS[page] == fill(page), "run make pages"


def test_each_recorded_table_and_each_family_is_shown_once():
    wanted = [f"table {path.stem}" for path in tables.FOLDER.glob("*.json")]
    wanted += [f"family {name}" for name in FAMILIES]
    assert sorted(each for each in ASKED_FOR if " " in each) == sorted(wanted)
    assert ROOT / "README.md" in GENERATED


def test_no_speed_up_is_typed_by_hand():
    typed = {page: re.findall(r"\b\d+x\b(?!-)", BLOCK.sub("", TEXTS[page])) for page in PAGES}
    assert {page.name: found for page, found in typed.items() if found} == {}


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_the_links_outside_the_site_lead_somewhere(name):
    """`make docs` checks those within it."""
    targets = re.findall(r"\]\(([^):#]+)[)#]", (ROOT / name).read_text(encoding="utf-8"))
    assert targets
    assert [each for each in targets if not (ROOT / each).exists()] == []


def test_the_citation_is_of_this_version():
    assert f"\nversion: {jaxenv.__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_the_gallery_is_small_and_has_a_moving_picture_of_each_task():
    pictures = list(GALLERY.iterdir())
    expected = {"overview.gif", *map(picture_name, find_pictured())}
    assert {path.name for path in pictures} == expected, "run python -m docs.make_gallery"
    assert sum(path.stat().st_size for path in pictures) < 4_000_000
    for path in pictures:
        with Image.open(path) as picture:
            assert picture.n_frames > 10, path.name

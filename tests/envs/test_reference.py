from PIL import Image

from docs.make_gallery import GALLERY
from docs.make_reference import PAGE, page, picture_name, pictured


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python -m docs.make_reference"


def test_the_gallery_is_small_and_has_a_moving_picture_of_each_task():
    pictures = list(GALLERY.iterdir())
    expected = {"overview.gif", *(picture_name(env_id) for env_id, _ in pictured())}
    assert {path.name for path in pictures} == expected, "run python -m docs.make_gallery"
    assert sum(path.stat().st_size for path in pictures) < 4_000_000
    for path in pictures:
        with Image.open(path) as picture:
            assert picture.n_frames > 10, path.name

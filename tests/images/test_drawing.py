import cv2
import numpy as np
import pytest

from keysieve.core.errors import KeysieveError
from keysieve.images import drawing

NO_POINTS = np.zeros((0, 2))


def grey(height, width):
    return np.full((height, width, 3), 100, np.uint8)


def hue(pixel):
    red, _, blue = map(int, pixel)
    return "blue" if blue > red + 40 else "orange" if red > blue + 40 else "grey"


def test_kept_and_dropped_points_land_where_they_are_in_a_large_image():
    image = grey(3000, 4000)
    picture = drawing.draw_selection(image, np.array([[1002, 502], [3002, 2502]]), np.array([1]))
    assert picture.shape == (600, 800, 3)
    assert [hue(picture[y, x]) for x, y in [(200, 100), (600, 500), (400, 300)]] == [
        "orange",
        "blue",
        "grey",
    ]
    assert (image == 100).all()


def test_a_component_has_one_colour_and_isolated_points_have_none():
    xy = np.array([[x, 50] for x in range(50, 750, 100)])
    picture = drawing.draw_components(grey(100, 800), xy, np.array([7, 7, 3, 3, 9, -1, -1]))
    colors = [tuple(picture[y, x]) for x, y in xy]
    assert colors[0] == colors[1] != colors[2] == colors[3]
    assert [hue(color) == "grey" for color in colors] == [False] * 4 + [True] * 3


def test_matches_join_images_of_different_sizes():
    reference, target = np.array([[50, 100], [50, 400]]), np.array([[200, 200], [200, 800]])
    picture = drawing.draw_matches(
        grey(497, 497), grey(994, 994), reference, target, np.array([True, False])
    )
    assert (hue(picture[100, 603]), hue(picture[400, 603])) == ("blue", "orange")
    assert (hue(picture[100, 300]), hue(picture[400, 300])) == ("blue", "orange")


def test_results_are_coloured_by_relevance():
    strip = drawing.draw_ranking(grey(9, 9), (1, 1, 5, 5), [grey(9, 9)] * 3, [True, False, None])
    assert [hue(strip[-2, 246 * tile + 120]) for tile in (1, 2, 3)] == ["blue", "orange", "grey"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000, 3), (5000, 1, 3)])
def test_odd_images_without_points_give_a_picture(shape):
    image, none = np.zeros(shape, np.uint8), np.zeros(0, int)
    for picture in (
        drawing.draw_selection(image, NO_POINTS, none),
        drawing.draw_components(image, NO_POINTS, none),
        drawing.draw_matches(image, image, NO_POINTS, NO_POINTS, none.astype(bool)),
        drawing.draw_ranking(image, None, [], []),
        drawing.draw_ranking(image, None, [image] * 200, [None] * 200),
    ):
        assert picture.dtype == np.uint8 and picture.shape[2] == 3
        assert 0 < picture.shape[1] <= drawing.MAX_WIDTH


def test_pictures_are_saved_by_suffix_with_their_colours(tmp_path):
    red = np.full((8, 8, 3), (255, 0, 0), np.uint8)
    for name, magic in [("图 1.PNG", b"\x89PNG"), ("new/a.jpg", b"\xff\xd8")]:
        drawing.save_picture(tmp_path / name, red)
        content = (tmp_path / name).read_bytes()
        assert content.startswith(magic)
        decoded = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
        np.testing.assert_allclose(decoded, red, atol=2)
    with pytest.raises(KeysieveError, match=r"a\.gif"):
        drawing.save_picture(tmp_path / "a.gif", red)


def test_a_caption_goes_below_the_picture():
    image = np.full((50, 200, 3), 7, np.uint8)
    short, long = (drawing.captioned(image, "Blue is kept. \udcff图\n" * n) for n in (1, 4))
    assert (short[:50] == 7).all() and 50 < len(short) < len(long)
    assert short[50:].min() < 100 and np.median(short[50:]) == 255

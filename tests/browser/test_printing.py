from io import BytesIO

import pytest
from documents import read_pdf_pages


@pytest.mark.parametrize(
    ("query", "size", "expected"),
    [
        ("?world=cliff&step=300", (1920, 1080), "Step 300"),
        ("?world=four-rooms&step=300", (390, 800), "Four rooms"),
        ("?tab=compare", (1280, 720), "SARSA"),
    ],
)
def test_printing_gives_one_sheet_with_no_controls(visit, query, size, expected):
    tab = visit(query, width=size[0], height=size[1])
    for landscape in False, True:
        (sheet,) = read_pdf_pages(BytesIO(tab.page.pdf(format="A4", landscape=landscape)))
        assert expected in sheet and not any(label in sheet for label in ("Reset", "Share", "Speed"))

    tab.page.emulate_media(media="print")
    board, picture = (
        tab.page.locator(f"{name}:visible").first.bounding_box() for name in (".board", ".layer")
    )
    assert 0.7 * board["height"] < picture["height"] < board["height"] and picture["width"] < board["width"]

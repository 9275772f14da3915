from gridq.drawing.display_list import estimate_text_width

DEJAVU_SIGN_WIDTH, DEJAVU_DIGIT_WIDTH = 0.838, 0.636  # in em; the widest font that figures fall back on


def test_the_estimate_covers_a_signed_legend_label():
    for label in "−15", "+15":
        assert estimate_text_width(label, 1) >= DEJAVU_SIGN_WIDTH + 2 * DEJAVU_DIGIT_WIDTH

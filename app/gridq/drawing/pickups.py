"""The marks of pick-ups and doors. A door has the color of its key. A cell is 100 units square."""

from collections.abc import Iterator

from gridq.drawing.display_list import Group, Path, Rect, Shape, Text, build_circle
from gridq.drawing.marks import CENTER
from gridq.drawing.theme import STYLES, Style
from qcore import World

GEM_OUTLINE = (-13 - 17j, 13 - 17j, 24 - 4j, 22j, -24 - 4j)
GEM_FACETS = ((-24 - 4j, 24 - 4j), (-5 - 17j, -10 - 4j, 22j, 10 - 4j, 5 - 17j))
KEY_STROKES = ((-4, 27, 27 + 11j), (16, 16 + 9j))
KEYHOLE_SLOT = (-3, 3, 7 + 20j, -7 + 20j)


def get_pickup_color(world: World, label: str) -> str:
    return f"pickup-{world.pickups.index(label)}"


def build_pickup_symbol(is_key: bool, color: str, background: str) -> Group:
    """Return a key or a gem, centered on the origin."""
    if is_key:
        style = STYLES["key-outline"]._replace(stroke=color)
        return Group([build_circle(-15, 11, style), Path(KEY_STROKES, style)])
    gem = Path([GEM_OUTLINE], Style(fill=color), is_closed=True)
    return Group([gem, Path(GEM_FACETS, STYLES["gem-facet"]._replace(stroke=background))])


def build_badge(world: World, label: str, is_filled: bool = True) -> Group:
    """Return the symbol of the pick-up `label` on a disc of radius 38, centered on the origin."""
    color = get_pickup_color(world, label) if is_filled else "faint"
    is_key = any(cell.requires == label for cell in world.legend.values())
    disc = Style(fill=color) if is_filled else STYLES["badge-rim"]._replace(fill="card", stroke=color)
    symbol = build_pickup_symbol(is_key, *(("white", color) if is_filled else (color, "card")))
    return Group([build_circle(0, 38, disc), symbol])


def build_closed_door(color: str) -> Group:
    """Return an arched door with a keyhole, in a wall that fills the cell."""
    wood, hole = Style(fill=color), Style(fill="white")
    leaf = [build_circle(50 + 44j, 32, wood), Rect(18 + 44j, 64 + 56j, wood)]
    keyhole = Group([build_circle(-3j, 9, hole), Path([KEYHOLE_SLOT], hole, is_closed=True)], CENTER)
    return Group([Rect(0, 100 + 100j, Style(fill="wall")), *leaf, keyhole])


def build_item_marks(world: World, label: str, layer: int, reward_text: str) -> Iterator[Shape]:
    """Yield the marks in `layer` of the pick-up or door `label`. A cell with values keeps its center free."""
    required = world.legend[label].requires
    pickup = required or label
    color, is_collected = get_pickup_color(world, pickup), pickup in world.list_collected(layer)
    if required and is_collected:
        frame = STYLES["door-frame"]._replace(stroke=color)
        yield Path([[5 + 96j, 5 + 5j, 95 + 5j, 95 + 96j]], frame)
    elif required:
        yield build_closed_door(color)
    elif is_collected:
        yield Group([build_badge(world, label, is_filled=False)], 15 + 15j, 0.32)
    else:
        yield Rect(0, 100 + 100j, Style(fill="card"))
        yield Rect(0, 100 + 100j, Style(fill=color, opacity=0.18))
        yield Group([build_badge(world, label)], 50 + 42j, 0.85)
        caption = f"{label[:4]} {reward_text}".strip()
        yield Group([Text(50 + 94j, caption, STYLES["pickup-label"])], name="detail")

"""Users' text on a picture. Pillow's own font has little more than ASCII, so the system's serve."""

from contextlib import suppress
from functools import cache

from PIL import ImageDraw, ImageFont

Font = ImageFont.FreeTypeFont

# Latin and Greek on Linux, Windows and macOS, and then Chinese, Japanese and Korean on each.
SYSTEM_FONTS = (
    *("DejaVuSans.ttf", "LiberationSans-Regular.ttf", "arial.ttf", "Arial.ttf"),
    *("NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc", "msyh.ttc", "Arial Unicode.ttf"),
)
NO_CHARACTER = "\U0010ffff"
SMALLEST = 0.6  # of the size asked for


def write(
    draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, colour: str, size: int, room: float
) -> None:
    """From `at` on the baseline. Text too long for `room` is set smaller, and then cut short.

    A character that no font has is spelled as its code point.
    """
    text = "".join(c if _font_for(c, size) else f"U+{ord(c):04X}" for c in text)
    size = int(size * max(SMALLEST, min(1, room / max(1, _width(text, size)))))
    while _width(text, size) > room and len(text) > 1:
        text = f"{text.removesuffix('…')[:-1]}…"
    x = float(at[0])
    for character in text:
        font = _font_for(character, size) or _fonts(size)[-1]
        draw.text((x, at[1]), character, colour, font, anchor="ls")
        x += font.getlength(character)


def _width(text: str, size: int) -> float:
    return sum((_font_for(c, size) or _fonts(size)[-1]).getlength(c) for c in text)


@cache
def _font_for(character: str, size: int) -> Font | None:
    having = (
        f for f in _fonts(size) if bytes(f.getmask(character)) != bytes(f.getmask(NO_CHARACTER))
    )
    return _fonts(size)[0] if character.isspace() else next(having, None)


@cache
def _fonts(size: int) -> list[Font]:
    fonts = []
    for name in SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, size))
    own = ImageFont.load_default(size)
    assert isinstance(own, Font)
    return [*fonts, own]

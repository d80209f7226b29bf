"""Users' text on a picture. Pillow's own font has little more than ASCII, so the system's serve."""

from collections.abc import Iterable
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
LEADING = 1.25  # the distance between lines, in type sizes


def write(
    draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, colour: str, size: int, room: float
) -> None:
    """From `at` on the first baseline. Text too long for `room` goes on in further lines."""
    for row, line in enumerate(_lines(text, size, room)):
        x, y = float(at[0]), at[1] + row * round(LEADING * size)
        for character in line:
            font = _font_for(character, size) or _fonts(size)[-1]
            draw.text((x, y), character, colour, font, anchor="ls")
            x += font.getlength(character)


def overflow(texts: Iterable[str], size: int, room: float) -> int:
    """The height in pixels that the longest of these texts needs below its first line."""
    return (max(len(_lines(text, size, room)) for text in texts) - 1) * round(LEADING * size)


def _lines(text: str, size: int, room: float) -> list[str]:
    """Break at spaces, and within a word that is wider than a line.

    A character that no font has is spelled as its code point.
    """
    lines = [""]
    for character in "".join(c if _font_for(c, size) else f"U+{ord(c):04X}" for c in text):
        if character != " " and _width(lines[-1] + character, size) > room:
            head, _, word = lines.pop().rpartition(" ")
            lines += [head, word] if head else [word, ""]
        lines[-1] += character
    return lines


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

"""Users' text as Matplotlib must be given it."""

from matplotlib import font_manager


def drawable(text: str) -> str:
    """Escapes what would be taken for mathematics, or drawn as an empty box."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    shown = (c if c == "\n" or font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in text)
    return "".join(shown).replace("$", r"\$")

"""What `match: exact` and `match: contains` take for the same answer."""

import re
import unicodedata
from decimal import Decimal

# With a leading zero, as in 007, it is a code rather than a number.
_NUMBER = r"-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,3})?"

_ENCLOSED = re.compile(r"""(["'`*])(.+)\1|“(.+)”|‘(.+)’""")
_OPENING = re.compile(r"""^(?:\*\*|["“`])""")
# These marks are part of the answer in 0.33..., 5!, n!, (n+1)! and 12".
_CLOSING = re.compile(r"(?:(?<![\d.])[.…]+|(?<=\d)\.\.?|。|(?<![\d)!])(?<!\b[a-z])!+)$")
_UNOPENED = re.compile(r"""(?:\*\*|(?<!\d)["”`])$""")

# Thai, Lao, Chinese and Japanese put no spaces between words, so their letters lengthen none.
_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\u9fff]"
NUMBER_JOINERS = ".,:/⁄^*×+–-"
"""Between digits, each makes one number or expression of them."""
WORD_JOINERS = "./&^-"
"""Between letters, each makes one word of them."""
WORD_ENDINGS = "+#♯♭′"
"""Each makes another word of the one before it, as in C++ and B♭."""
_IN_NUMBER, _IN_WORD = (f"[{re.escape(marks)}]" for marks in (NUMBER_JOINERS, WORD_JOINERS))
_BEFORE_NUMBER = (
    rf"(?<!{_LETTER})(?<![.^√±–-])(?<!\d{_IN_NUMBER})(?<![\w)]/)(?<!\d / )(?<!\d\*\*)"
    r"(?<![–-][$€£¥])(?<![}^_]\{)(?<!frac\{)(?<!sqrt\{)"
)
_AFTER_NUMBER = rf"(?!{_LETTER}|(?:{_IN_NUMBER}|\*\*| / )\d|\^|! ?[=/]|\\(?:pi|sqrt|d?frac))"
_BEFORE_WORD = rf"(?<!{_LETTER})(?<!{_LETTER}{_IN_WORD})"
_AFTER_WORD = rf"(?!{_LETTER}|[{WORD_ENDINGS}]|(?:{_IN_WORD}|['’](?!s\b)){_LETTER})"


def _folded(text: str) -> str:
    """Folds letter case, full-width forms and spaces. Plain NFKC would also turn 10² into 102."""
    narrow = (
        unicodedata.normalize("NFKC", each) if unicodedata.east_asian_width(each) in "FH" else each
        for each in text.replace("\N{MINUS SIGN}", "-")
    )
    return " ".join(unicodedata.normalize("NFC", "".join(narrow).casefold()).split())


def plain(text: str) -> str:
    """Folded, and without enclosing quotes or emphasis, or the mark that closes a sentence."""
    text = _folded(text)
    while True:
        shorter = _CLOSING.sub("", text)
        if enclosed := _ENCLOSED.fullmatch(shorter):
            shorter = enclosed[enclosed.lastindex or 0]
        else:
            shorter = _UNOPENED.sub("", _OPENING.sub("", shorter))
        if shorter.strip() in (text, ""):
            return text
        text = shorter.strip()


def value(plain_text: str) -> Decimal | str:
    """A number's value, so that 8.0 equals 8 and 1,000 equals 1000. Other text stays as it is."""
    is_number = re.fullmatch(_NUMBER, plain_text)
    return Decimal(plain_text.replace(",", "")) if is_number else plain_text


def contains(response: str, reference: str) -> bool:
    """Whether the response has the reference as a whole word, phrase or number."""
    response, reference = _folded(response), plain(reference)
    if isinstance(number := value(reference), Decimal):
        return number in map(value, re.findall(_BEFORE_NUMBER + _NUMBER + _AFTER_NUMBER, response))
    before = _BEFORE_NUMBER if reference[0].isdigit() else _BEFORE_WORD
    after = _AFTER_NUMBER if reference[-1].isdigit() else _AFTER_WORD
    places = re.finditer(before + re.escape(reference) + after, response + " ")
    # A combining mark belongs to the letter before it.
    return any(unicodedata.category(each.string[each.end()])[0] != "M" for each in places)

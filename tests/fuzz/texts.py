"""Damages a text as a slip, a bad paste or a broken transfer might."""

ODDITIES = (
    *"\0\x1a\x1b\x7f\r\n\t\f\v \"'\\#/*,;:.+-_<>()[]{}eExXuUlLfF019",
    *"\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{LINE SEPARATOR}\N{SUPERSCRIPT TWO}\N{ARABIC-INDIC DIGIT THREE}",
    *"\ufeff\U0001f600",
    *("\r\n", "//", "/*", "*/", "::", "0x", "1e999", "...", '""', "nan", "inf", "1.#INF", "#DIV/0!", "9" * 30),
)


def damaged(random, text, words=()):
    """`words` are those that mean something to the text's reader."""
    for _ in range(random.choice([1, 1, 2, 3, 20])):
        start = random.randint(0, len(text))
        end = min(start + random.choice([0, 0, 1, 1, 3, 30, 3000]), len(text))
        piece = random.choice(["", text[start:end] * 2, random.choice(ODDITIES), random.choice([*words, *ODDITIES])])
        repeats = random.choice([300, 5000, 140_000]) // max(len(piece), 1) if random.random() < 0.01 else 1
        text = text[:start] + piece * repeats + text[end:]
    return text


def assert_is_clear(message):
    """A refusal is short, and in xesim's words, not in those of Python or numpy."""
    assert 0 < len(message) < 600, f"a message of {len(message):,} characters begins {message[:200]!r}"
    for leak in ("set_int_max_str_digits", "invalid literal", "could not convert", "cannot reshape", "buffer size"):
        assert leak not in message, message

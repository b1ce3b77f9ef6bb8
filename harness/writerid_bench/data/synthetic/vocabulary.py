"""The words that synthetic writers copy."""

_ROWS = (
    ("a", "of", "the", "with", "quick", "people", "because", "question"),
    ("i", "to", "and", "just", "every", "should", "example", "anything"),
    ("e", "in", "you", "have", "world", "family", "through", "remember"),
    ("s", "by", "for", "size", "might", "before", "journey", "possible"),
    ("o", "we", "was", "back", "found", "always", "picture", "together"),
    ("n", "up", "box", "from", "place", "number", "morning", "language"),
    ("t", "go", "but", "give", "dozen", "little", "require", "children"),
    ("d", "my", "his", "know", "after", "object", "between", "movement"),
)

VOCABULARY: tuple[str, ...] = tuple(word for row in _ROWS for word in row)
"""Word i has (i % 8) + 1 letters, so any eight words in a row hold every length."""

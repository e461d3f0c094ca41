"""What rows may have in common without being duplicates."""

# Rows are duplicates only if fewer than this many such matches are expected by chance.
MOST_BY_CHANCE = 0.1
_COMMON_SHARE, _LEAST_COMMON_ROWS = 0.05, 6


def most_duplicates(n: int) -> int:
    """Returns how many of n rows can be duplicates of each other.

    Whatever more rows than this have is a common value, such as "no comment" or a signature. New
    rows will have it too, so it belongs on both sides of a split.
    """
    return max(int(_COMMON_SHARE * n), _LEAST_COMMON_ROWS)

"""The lines of a text file that a person or a spreadsheet saved."""

from pathlib import Path

import charset_normalizer

from followup.errors import FollowupError


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Each line that is neither blank nor a comment, with its number."""
    try:
        text = charset_normalizer.from_path(path).best()
    except OSError as error:
        raise FollowupError(f"{path}: {error.strerror}. Check the path.") from error
    if text is None:
        raise FollowupError(f"{path}: not a text file. Check the path.")
    lines = enumerate(map(str.strip, str(text).splitlines()), 1)
    return [(number, line) for number, line in lines if line and line[0] not in "#%"]

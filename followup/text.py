"""Text files as a person or a spreadsheet saved them, in any encoding."""

from pathlib import Path

import charset_normalizer

from followup.errors import FollowupError


def read_text(path: Path, megabytes: int, refusal: type[ValueError] = FollowupError) -> str:
    """The text of a file of at most that size. A fault is raised as `refusal`."""
    try:
        with path.open("rb") as file:
            data = file.read(megabytes * 10**6 + 1)
    except OSError as error:
        raise refusal(f"{path}: {error.strerror}. Check the path.") from error
    if len(data) > megabytes * 1e6:
        raise refusal(
            f"{path}: is over the limit of {megabytes} MB for such a file. "
            "Check the path, or make the file smaller."
        )
    text = charset_normalizer.from_bytes(data).best()
    if text is None:
        raise refusal(f"{path}: not a text file. Check the path, or save it as UTF-8.")
    return str(text)


def read_lines(path: Path, megabytes: int) -> list[tuple[int, str]]:
    """Each line that is neither blank nor a comment, with its number."""
    lines = enumerate(map(str.strip, read_text(path, megabytes).splitlines()), 1)
    return [(number, line) for number, line in lines if line and line[0] not in "#%"]

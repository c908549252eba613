"""Text files as a person or a spreadsheet saved them, in any encoding."""

import re
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

from followup.errors import FollowupError

COMMENT = re.compile(r"#(?!DIV/0|N/A|[A-Z]+[!?]).*")  # but not a spreadsheet's error
LIKE_A_ROW = re.compile(r"^\s*[\d.]+[\s,;]|\d[eE][-+]\d")  # and so is no title
ENDS_IN_A_NUMBER = re.compile(r"(^|[\s,;|])-?[\d.]+$")  # and so, below a header, is no row of units
DELIMITERS = ",;\t|"
OSDF_MOUNTS = ("/osdf", "/cvmfs/igwn.storage.igwn.org", "/cvmfs/gwosc.osgstorage.org")


def local_path(name: str) -> str:
    """A path as it is; or the path of a `file://` URL, or of an `osdf://` one under its mount."""
    if not re.match(r"\w+://", name):
        return name
    url = urlsplit(name)
    if url.scheme == "file":
        return unquote(url.path)
    paths = [Path(mount, url.netloc, unquote(url.path).lstrip("/")) for mount in OSDF_MOUNTS]
    if url.scheme == "osdf" and (path := next(filter(Path.exists, paths), None)):
        return str(path)
    raise FollowupError(
        f"{name}: nothing is downloaded, and osdf:// is read only under {', '.join(OSDF_MOUNTS)}. "
        "Fetch the file, and name the copy"
    )


def read_text(path: Path, megabytes: int, refusal: type[ValueError] = FollowupError) -> str:
    """The text of a file of at most that size. A fault is raised as `refusal`."""
    from bs4 import UnicodeDammit  # late: importing it takes a tenth of a second

    try:
        with path.open("rb") as file:
            # In pieces, since one read would first allocate the whole limit.
            data = b"".join(islice(iter(lambda: file.read(10**6), b""), megabytes + 1))
    except OSError as error:
        raise refusal(f"{path}: {error.strerror}. Check the path.") from error
    if len(data) > megabytes * 1e6:
        raise refusal(
            f"{path}: is over the limit of {megabytes} MB for such a file. "
            "Check the path, or make the file smaller."
        )
    text = UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup or ""
    if "\0" in text[:64]:
        raise refusal(f"{path}: not a text file. Check the path, or save it as UTF-8.")
    return text


def read_lines(
    path: Path, megabytes: int, refusal: type[ValueError] = FollowupError
) -> list[tuple[int, str]]:
    """Each line that is neither blank nor a comment, with its number."""
    lines = enumerate(map(str.strip, read_text(path, megabytes, refusal).splitlines()), 1)
    return [(n, line) for n, line in lines if line and line[0] != "%" and not COMMENT.match(line)]


def read_assignments(path: Path) -> dict[str, str]:
    """Lines of `name = text`, as in a bilby prior file."""
    found: dict[str, str] = {}
    for number, line in read_lines(path, 1):
        name, _, text = map(str.strip, line.partition("="))
        if not (name.isidentifier() and text) or name in found:
            raise FollowupError(f"{path}, line {number}: expected a new `parameter = prior`")
        found[name] = text
    if not found:
        raise FollowupError(f"{path}: has no line of `parameter = prior`. Check the path")
    return found


def guess_delimiters(line: str) -> str:
    """Those that the line holds, the commonest first. With none, blanks separate its fields."""
    return "".join(sorted(filter(line.__contains__, DELIMITERS), key=line.count, reverse=True))


def split_fields(line: str) -> list[str]:
    """Those that are filled. Beside other delimiters, a comma in a number is a decimal point."""
    if not (delimiters := guess_delimiters(line)):
        return line.split()
    if delimiters != ",":
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    fields = [field.strip().strip("\"' ") for field in re.split(f"[{delimiters}]", line)]
    return [field for field in fields if field]


def read_numbers(path: Path, megabytes: int, names: list[str], expected: str) -> list[list[float]]:
    """Rows of numbers, below any title. `expected` describes a row.

    Where a header matches each pattern in `names`, it picks the columns. If not, they are in order.
    """
    rows: list[list[float]] = []
    headed = False
    places = {len(names): list(range(len(names)))}  # by the number of fields in a row
    for number, line in read_lines(path, megabytes):
        text = COMMENT.sub("", line).replace('"', " ").replace("\N{MINUS SIGN}", "-")
        # Numbers hold no blanks, so any that stands between two of them is a delimiter.
        fields = split_fields(re.sub(r"(?<=[^\s,])\s+(?=[^\s,])", "\t", text.strip(" \t;|,")))
        try:
            rows.append([float(fields[place]) for place in places[len(fields)]])
        except KeyError, ValueError:
            damaged = LIKE_A_ROW.search(text) or (headed and ENDS_IN_A_NUMBER.search(text))
            if fields and (rows or damaged):
                raise FollowupError(f"{path}, line {number}: expected {expected}.") from None
            words = re.sub(r"\(.*?\)|\[.*?\]|_", "", " ".join(fields).lower()).split()  # less units
            found = [[i for i, w in enumerate(words) if re.fullmatch(name, w)] for name in names]
            if all(len(each) == 1 for each in found):
                places[len(words)], headed = [place for (place,) in found], True
    return rows

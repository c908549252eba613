"""Turn a YAML file into validated settings, or into a short error."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from followup.text import read_text
from gmmplus.errors import InputError

MAX_MEGABYTES = 1
_UNION_MEMBER = re.compile(r"str$|[a-z]+(-[a-z]+)+\[")  # pydantic's name for one, which is no key


def load_config[Settings: BaseModel](schema: type[Settings], path: Path | None) -> Settings:
    """The settings in a YAML file, or with no file the defaults."""
    return validate(schema, read_yaml(path) if path else {}, path)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds."""
    from gmmplus.io import safe_yaml  # only now, since a command may have no config

    values = safe_yaml.load(read_text(path, MAX_MEGABYTES, InputError), path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: a config is a set of `key: value` lines, and this is not.")
    return values


def validate[Settings: BaseModel](
    schema: type[Settings], values: Mapping[str, Any], source: Path | None
) -> Settings:
    """Check values against a schema. Its validators find `source`'s folder in their context."""
    try:
        return schema.model_validate(
            values, context={"folder": source.parent if source else Path()}
        )
    except ValidationError as error:
        problems = "; ".join(_describe(problem, schema) for problem in error.errors()[:3])
        raise InputError(f"{source}: {problems}" if source else problems) from error


def _describe(problem: Mapping[str, Any], schema: type[BaseModel]) -> str:
    where = ".".join(str(part) for part in problem["loc"] if not _UNION_MEMBER.match(str(part)))
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ")
        return f"{where}: {message}" if where else message
    outline = schema.model_json_schema()
    sections = [outline, *outline.get("$defs", {}).values()]
    keys = {key for section in sections for key in section.get("properties", {})}
    key = str(problem["loc"][-1])
    if key in keys:
        return f"unknown key `{where}`: `{key}` belongs in another section"
    nearest = difflib.get_close_matches(key.lower(), keys, n=1)
    return f"unknown key `{where}`: " + (
        f"did you mean `{nearest[0]}`?" if nearest else "remove it"
    )

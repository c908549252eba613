"""JSON values, arrays, data frames and dataclasses in one .npz file, with no pickle."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints
from zipfile import BadZipFile

import numpy as np

from gmmplus.io.files import replacing

DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile)  # what `load` may raise


def save(path: Path, **parts: Any) -> None:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({name: _encode(value, name, arrays) for name, value in parts.items()})
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, manifest=np.array(manifest.encode()), allow_pickle=False, **arrays)


def load(path: Path, part: str) -> Any:
    """What was saved under that name, with a dict in place of each dataclass."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return _decode(json.loads(arrays["manifest"].item())[part], arrays)


def rebuilt(kind: Any, value: Any) -> Any:
    """The dataclasses that a type calls for, from the dicts that stand for them."""
    if get_origin(kind) is list:
        return [rebuilt(get_args(kind)[0], item) for item in value]
    if isinstance(kind, type) and is_dataclass(kind):
        types = get_type_hints(kind)
        return kind(**{name: rebuilt(types[name], item) for name, item in value.items()})
    return value


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """JSON in which each array is replaced by its name in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
    if hasattr(value, "columns"):
        kind, items = "table", {column: value[column].to_numpy() for column in value}
    elif is_dataclass(value):
        kind, items = "dict", {f.name: getattr(value, f.name) for f in fields(value)}
    elif isinstance(value, dict):
        kind, items = "dict", value
    else:
        return value.item() if isinstance(value, np.generic) else value
    return {kind: {key: _encode(item, f"{name}/{key}", arrays) for key, item in items.items()}}


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return arrays[content]
    items = {key: _decode(item, arrays) for key, item in dict(content).items()}
    if kind != "table":
        return items
    import pandas as pd  # late, for the commands that only submit or watch

    return pd.DataFrame(items, copy=False)

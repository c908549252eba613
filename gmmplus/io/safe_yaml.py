"""YAML 1.2 within limits, but with `yes`, `no` and `1e3` read as configs have always meant them."""

import io
import re
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, composer, constructor, resolver
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from gmmplus.errors import InputError

MAX_DEPTH = 20
MAX_VALUES = 100_000

_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, AssertionError)


def load(text: str, source: Path) -> Any:
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Composer, yaml.Constructor = _Resolver, _Composer, _Constructor
    yaml.composer.warn_double_anchors = False
    try:
        return yaml.load(text.replace("\N{NO-BREAK SPACE}", " "))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}. Mend the YAML there.") from error
    except (YAMLError, *_UNREADABLE) as error:
        raise InputError(f"{source}: not a YAML text. Save the config as UTF-8.") from error


def dump(values: Any) -> str:
    """Text that `load` reads back. By the rules of 1.1, `no` is quoted."""
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.version, yaml.sort_base_mapping_type_on_output = (1, 1), False
    yaml.dump(values, text := io.StringIO())
    return text.getvalue().partition("---")[2].lstrip()


class _Resolver(resolver.VersionedResolver):
    processing_version = (1, 2)  # whatever the file says: 1.1 reads 010 as 8, and 1:30 as 90

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0]:  # not in quotes
            if re.fullmatch("[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF", value):
                value = "true"  # which has their type
            elif re.fullmatch(r"[-+]?(\d+e[-+]?|[\d.]+e)\d+|0\d*[89]\d*", value, re.IGNORECASE):
                # A setting for a number converts 1e3 or 08. In a label, they decide the seeds.
                return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _Composer(composer.Composer):
    """Keeps to the limits, and refuses a repeated key, which ruamel lets by beside a merge."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.mark = self.parser.peek_event().start_mark
        self._count(self.depth + 1)
        return super().compose_node(parent, index)

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _fault(f"{key.value!s:.60} is set twice", key.start_mark)
            seen.add(str(key.value))
        return node

    def return_alias(self, node: Any, depth: int = 1) -> Any:
        """Count it as if it were written out: a few lines of aliases can stand for gigabytes."""
        if node.end_mark is None:
            raise _fault("an alias stands inside its own anchor", self.mark)
        if isinstance(node, ScalarNode):
            self._count(self.depth + depth, len(node.value) // 100)
        else:
            for child in chain(*node.value) if isinstance(node, MappingNode) else node.value:
                self._count(self.depth + depth + 1)
                self.return_alias(child, depth + 1)
        return node

    def _count(self, depth: int, values: int = 1) -> None:
        self.values += values
        if depth > MAX_DEPTH:
            raise _fault(f"it is nested past the limit of {MAX_DEPTH} levels", self.mark)
        if self.values > MAX_VALUES:
            problem = f"with its aliases, it passes the limit of {MAX_VALUES:,} values"
            raise _fault(problem, self.mark)


class _Constructor(constructor.SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except _UNREADABLE as error:  # such as a 13th month
            raise _fault(f"`{node.value!s:.60}` cannot be read", node.start_mark) from error


def _fault(problem: str, mark: Any) -> MarkedYAMLError:
    return MarkedYAMLError(None, None, problem, mark)

"""YAML within limits, and without the readings that would surprise its writer."""

from itertools import chain
from typing import Any

import yaml

MAX_DEPTH = 20
MAX_VALUES = 100_000


class Loader(yaml.SafeLoader):
    """Keeps to the limits, and refuses a repeated key, of which PyYAML would keep the last."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.depth = self.values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self.depth += 1
        if not alias:
            self._count(self.depth, mark)
        node = super().compose_node(parent, index)
        if alias:  # as if it were written out: a few lines of aliases can stand for gigabytes
            self._count_all(node, self.depth, mark)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _fault(f"{key.value!s:.60} is set twice", key.start_mark)
            seen.add(str(key.value))
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
        ) as error:  # such as a 13th month
            raise _fault(f"`{node.value!s:.60}` cannot be read", node.start_mark) from error

    def _count_all(self, node: Any, depth: int, mark: Any) -> None:
        self._count(depth, mark)
        if node.end_mark is None:
            raise _fault("an alias stands inside its own anchor", mark)
        if isinstance(node, yaml.CollectionNode):
            for child in chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value:
                self._count_all(child, depth + 1, mark)
        else:
            self.values += len(node.value) // 100

    def _count(self, depth: int, mark: Any) -> None:
        self.values += 1
        if depth > MAX_DEPTH:
            raise _fault(f"it is nested past the limit of {MAX_DEPTH} levels", mark)
        if self.values > MAX_VALUES:
            raise _fault(f"with its aliases, it passes the limit of {MAX_VALUES:,} values", mark)


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(None, None, problem, mark)


def _decimal(loader: Loader, node: yaml.ScalarNode) -> int | float | str:
    """YAML 1.1 would read 010 as eight, and 1:30 as ninety."""
    if ":" in node.value:
        return node.value
    if node.tag.endswith("float"):
        return loader.construct_yaml_float(node)
    return int(node.value, 16 if "x" in node.value else 10)


Loader.add_constructor("tag:yaml.org,2002:int", _decimal)
Loader.add_constructor("tag:yaml.org,2002:float", _decimal)

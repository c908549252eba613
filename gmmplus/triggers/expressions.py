"""Cuts, features and rankings, written as cWB users write them: `netcc[0] > 0.7 && rho[0] > 8`.

The text is parsed with `ast` and walked against an allow-list; it is never executed.
"""

import ast
import re
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from gmmplus.errors import InputError

MAX_LENGTH = 2000
FAILED = np.float32(1e20)  # what cWB leaves in an attribute that it could not estimate


def _logit(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, 0, 1)
    return np.log(x / (1 - x))


# Beyond its domain a function takes the value at the edge, so that the side is not lost.
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("abs", 1): np.abs,
    ("fabs", 1): np.abs,
    ("asinh", 1): np.arcsinh,
    ("exp", 1): np.exp,
    ("log", 1): lambda x: np.log(np.maximum(x, 0)),
    ("log10", 1): lambda x: np.log10(np.maximum(x, 0)),
    ("logit", 1): _logit,
    ("sqrt", 1): lambda x: np.sqrt(np.maximum(x, 0)),
    ("max", 2): np.maximum,
    ("min", 2): np.minimum,
    ("pow", 2): np.power,
    ("power", 2): np.power,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.fmod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Invert: np.logical_not,
    ast.Not: np.logical_not,
    ast.And: lambda *terms: reduce(np.logical_and, terms),
    ast.Or: lambda *terms: reduce(np.logical_or, terms),
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# `~` stands in for `!` because it binds as tightly; Python's `not` does not.
_ROOT_TO_PYTHON = {"&&": " and ", r"\|\|": " or ", "!(?!=)": "~", r"\^": "**", "TMath::": ""}

_Program = Callable[[Any], np.ndarray]


class Expression:
    """A formula over a table's columns. `attributes` names those that it needs."""

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.attributes: list[str] = []
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"an expression may have {MAX_LENGTH} characters; shorten this one.")
        source = self.text
        for pattern, replacement in _ROOT_TO_PYTHON.items():
            source = re.sub(pattern, replacement, source)
        try:
            if "#" in source:  # Python would drop the rest as a comment
                raise SyntaxError
            self._program = self._compile(ast.parse(source.strip(), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            raise InputError(
                f"`{self.text}` cannot be parsed. Write it like `netcc[0] > 0.7 && rho[0] > 8`."
            ) from error

    def __call__(self, table: Any) -> np.ndarray:
        """One float64 for each row of a data frame; a condition gives 0 or 1."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._program(table), len(table))

    def _compile(self, node: ast.expr) -> _Program:
        match node:
            case ast.Constant(value=int() | float() as number):
                constant = np.asarray(number, float)
                return lambda table: constant
            case ast.Name(id=name):
                return self._column(name)
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int(index))):
                return self._column(f"{name}[{index}]")
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return self._apply(_OPERATORS[type(op)], [left, right])
            case ast.BoolOp(op, values):
                return self._apply(_OPERATORS[type(op)], values)
            case ast.Call(ast.Name(id=name), args, []) if (name.lower(), len(args)) in _FUNCTIONS:
                return self._apply(_FUNCTIONS[name.lower(), len(args)], args)
        raise InputError(
            f"`{ast.unparse(node)}` is not allowed in `{self.text}`. Use branches, numbers, "
            "arithmetic, single comparisons joined by && or ||, and "
            + ", ".join(sorted(name for name, _ in _FUNCTIONS))
            + "."
        )

    def _column(self, name: str) -> _Program:
        if name not in self.attributes:
            self.attributes.append(name)
        return lambda table: np.asarray(table[name], float)

    def _apply(self, function: Callable[..., Any], nodes: list[ast.expr]) -> _Program:
        arguments = [self._compile(node) for node in nodes]
        return lambda table: np.asarray(function(*(each(table) for each in arguments)), float)


class Defined:
    """A view of a table for ranking it, in which an infinite or failed attribute is NaN."""

    def __init__(self, table: Any) -> None:
        self.table, self.columns = table, dict[str, np.ndarray]()

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.columns:
            values = np.asarray(self.table[name], float)
            size = np.abs(values)
            if not size.max(initial=0) < FAILED / 2:
                failed = np.isinf(size) | np.isclose(size, FAILED, rtol=1e-6)
                values = np.where(failed, np.nan, values)
            self.columns[name] = values
        return self.columns[name]


parsed = lru_cache(maxsize=1024)(Expression)


def attributes_of(*texts: str | None) -> list[str]:
    """The columns that some expressions need, in order of first use."""
    return list(dict.fromkeys(n for text in texts if text for n in parsed(text).attributes))

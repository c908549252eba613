"""Priors written in bilby's notation, read without `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import bilby.core.prior as core
import bilby.gw.prior as gw
import numpy as np

from followup.errors import FollowupError

MAX_LENGTH = 500
BACKSLASHES = re.compile(r"\\+")  # in a label they are LaTeX's, whether or not they were doubled

DISTRIBUTIONS = {
    distribution.__name__: distribution
    for distribution in (
        core.Uniform,
        core.LogUniform,
        core.PowerLaw,
        core.Sine,
        core.Cosine,
        core.Gaussian,
        core.Normal,
        core.TruncatedGaussian,
        core.TruncatedNormal,
        core.LogNormal,
        core.Beta,
        core.Triangular,
        core.DeltaFunction,
        core.Constraint,
        gw.AlignedSpin,
        gw.UniformComovingVolume,
        gw.UniformSourceFrame,
        gw.UniformInComponentsChirpMass,
        gw.UniformInComponentsMassRatio,
    )
}
_MODULES = {"np", "numpy", "math", "bilby.prior", "bilby.core.prior", "bilby.gw.prior"}
_LABELS = {"name", "latex_label", "unit", "boundary", "cosmology"}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def parse_prior(name: str, text: str, band: tuple[float, float]) -> core.Prior:
    """The prior that `text` describes; a plain number fixes the parameter.

    Numbers may use arithmetic, `pi`, and the band's `minimum_frequency` and `maximum_frequency`.
    """
    return _parse(name, text, band if "_frequency" in text else (math.nan, math.nan))


@lru_cache(maxsize=256)  # a cosmological prior is slow to tabulate, and the same in any band
def _parse(name: str, text: str, band: tuple[float, float]) -> core.Prior:
    constants = {"pi": math.pi, "minimum_frequency": band[0], "maximum_frequency": band[1]}
    try:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH} characters")
        node = ast.parse(BACKSLASHES.sub(r"\\\\", text.strip()), mode="eval").body
        with np.errstate(all="ignore"):
            if isinstance(node, ast.Call):
                prior = _distribution(node, constants, name)
            else:
                prior = core.DeltaFunction(_number(node, constants), name=name)
            _check_proper(prior)
    except Exception as error:  # bilby and astropy refuse bad arguments in many ways
        raise FollowupError(
            f"Cannot read the prior of {name}, {text[:80]!r}: {error}. "
            'Give a number, or a distribution such as "Uniform(25, 512)".'
        ) from None
    return prior


def _distribution(call: ast.Call, constants: dict[str, float], name: str | None) -> core.Prior:
    kind = _bare_name(call.func)
    if kind not in DISTRIBUTIONS:
        raise ValueError(f"{kind} is not one of {', '.join(DISTRIBUTIONS)}")

    def argument(node: ast.expr, keyword: str | None = None) -> Any:
        if keyword in _LABELS and isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Call) and kind == "AlignedSpin":
            return _distribution(node, constants, None)
        return _number(node, constants)

    keywords = {str(item.arg): argument(item.value, item.arg) for item in call.keywords}
    return DISTRIBUTIONS[kind](*map(argument, call.args), **keywords | {"name": name})


def _number(node: ast.expr, constants: dict[str, float]) -> float:
    match node:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return float(value)
        case ast.Name() | ast.Attribute() if _bare_name(node) in constants:
            return float(constants[_bare_name(node)])
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_number(operand, constants))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_number(left, constants), _number(right, constants))
    raise ValueError(f"{ast.unparse(node)} is not a number")


def _bare_name(node: ast.expr) -> str:
    """`Uniform` for `bilby.core.prior.Uniform`, and `pi` for `np.pi`."""
    dotted = ast.unparse(node)
    module, _, name = dotted.rpartition(".")
    return name if module.removesuffix(".analytical") in _MODULES else dotted


def _check_proper(prior: core.Prior) -> None:
    if isinstance(prior, core.Constraint):
        return
    # bilby accepts LogUniform(0, 1) or Sine(-1, 1), and then draws nonsense.
    values = np.asarray(prior.rescale(np.linspace(0.01, 0.99, 9)))
    inside = np.isfinite(values) & (values >= prior.minimum) & (values <= prior.maximum)
    if not (inside.all() and (prior.is_fixed or np.all(np.diff(values) > 0))):
        raise ValueError("it is not a proper distribution over its range")

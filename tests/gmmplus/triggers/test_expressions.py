import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmplus.errors import InputError
from gmmplus.io.units import format_duration, parse_duration
from gmmplus.triggers.expressions import Expression

TABLE = pd.DataFrame({"rho[0]": [5.0, 9.0, 12.0], "netcc[0]": [0.9, 0.6, 0.8], "norm": [0, 1, 2]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("netcc[0] > 0.7 && rho[0] > 8", [0, 0, 1]),
        ("netcc[0]>0.85||rho[0]>8&&norm!=1", [1, 0, 1]),
        ("!(rho[0] > 8)", [1, 0, 0]),
        ("!norm + 1", [2, 1, 1]),
        ("(rho[0] > 8) + (norm > 1)", [0, 1, 2]),
        ("-norm^2", [0, -1, -4]),
        ("TMath::Abs(1 - norm) < 1", [0, 1, 0]),
        ("log10(norm - 1)", [-np.inf, -np.inf, 0]),
        ("logit(norm - 0.5)", [-np.inf, 0, np.inf]),
        ("1", [1, 1, 1]),
    ],
)
def test_cwb_notation(text, expected):
    np.testing.assert_allclose(Expression(text)(TABLE), expected)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "norm.real",
        "1 < norm < 2",
        "norm > 1 & norm < 2",
        "norm # > 3",
        "rho[norm]",
        "norm = 1",
        "",
        "-" * 1900 + "1",
        "1+" * 2000 + "1",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Expression(text)


comparisons = st.builds(
    "({} {} {})".format, st.just("norm"), st.sampled_from(["<", ">=", "!="]), st.integers(0, 2)
)
conditions = st.recursive(
    comparisons,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||"]), inner)
        | st.builds("!({})".format, inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(conditions)
def test_conditions_agree_with_python(text):
    python = text.replace("&&", "and").replace("||", "or").replace("!(", "not (")
    assert list(Expression(text)(TABLE)) == [eval(python, {"norm": x}) for x in TABLE["norm"]]


@settings(derandomize=True, deadline=None)
@given(st.text("norm[]01.e+-*/^()<>=!&|, "))
def test_no_text_crashes_the_parser(text):
    try:
        expression = Expression(text)
    except InputError as error:
        assert "`" in str(error)
    else:
        assert expression(pd.DataFrame(1.0, [0], expression.attributes)).shape == (1,)


def test_durations():
    assert parse_duration("100yr") == parse_duration("1e2 Years") == 100 * 365.25 * 86400
    assert format_duration(parse_duration("36h")) == "1.5 d"
    for text in ("50", "0d", "-1d", "1m"):
        with pytest.raises(InputError, match="unit"):
            parse_duration(text)

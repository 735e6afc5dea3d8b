import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amr.case import MAX_STACK, OPERATIONS, Expression

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
X, Y = 0.3, -2.0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*x - y/4", 2.1),
        ("x^2", 0.09),
        ("-y^2", -4),
        ("2*y^2 + 1", 9),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("y % 3", 1),
        ("7 % y", -1),
        ("0.2 < x < 0.4", 1),
        ("0.4 > x > 0.35", 0),
        ("y < x <= 0.3 != 1", 1),
        ("x == 0.3 and y >= -2 and 5", 1),
        ("0 or y", 1),
        ("not y", 0),
        ("(x > 0) + (y < 0)", 2),
        ("3 if y > 0 else 4 if x > 0 else 5", 4),
        ("where(y, 1, 2)", 1),
        ("min(1, x, y)", -2),
        ("max(y, 0, x)", 0.3),
        ("hypot(y, 3, 6)", 7),
        ("floor(-x) + abs(y)", 1),
        ("atan2(-y, y)", 0.75 * math.pi),
        ("arctan2(0, y)", math.pi),
        ("acosh(-y)", math.log(2 + math.sqrt(3))),
        ("ln(x)", math.log(0.3)),
        ("  x\n\t+ .5e1 ", 5.3),
        ("\N{MINUS SIGN}2 \N{MULTIPLICATION SIGN} \N{GREEK SMALL LETTER PI}", -math.tau),
        *((f"{name}(x)", getattr(math, name)(X)) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")),
        *((f"{name}(x)", getattr(math, name)(X)) for name in ("sinh", "cosh", "tanh", "asin", "acos", "atan")),
        *((f"arc{name}(x)", getattr(math, f"a{name}")(X)) for name in ("sin", "cos", "tan", "sinh", "tanh")),
    ],
)
def test_expressions_mean_what_they_do_in_mathematics(text, expected):
    assert Expression.parse(text).evaluate(x=X, y=Y) == pytest.approx(expected, rel=1e-14)


def test_the_operations_are_those_that_the_device_interprets():
    binary = "add sub mul div pow mod min max hypot atan2 lt le gt ge eq ne and or"
    unary = "neg not abs floor sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
    others = {"where": 3, "scramble bits": 2}
    assert dict.fromkeys(binary.split(), 2) | dict.fromkeys(unary.split(), 1) | others == OPERATIONS


def test_a_program_is_postfix_with_its_constants_folded():
    expression = Expression.parse("where(x < 2*radius, -1, t - sqrt(4))", parameters={"radius": 0.25})
    assert expression.program == ("x", 0.5, "lt", -1.0, "t", 2.0, "sub", "where")
    assert expression.variables == {"x", "t"}


def test_a_branch_that_a_parameter_rules_out_is_dropped():
    assert Expression.parse("1/width if width > 0 else y", parameters={"width": 0.0}).program == ("y",)


def test_spellings_of_one_program_are_equal():
    assert len({Expression.parse("x^2"), Expression.parse("(x) ** (1 + 1.0)"), Expression.parse("pow(x, 2)")}) == 1


def test_values_broadcast_to_the_shape_of_the_inputs():
    x, y = np.array([[1], [2]]), np.array([10, 20, 30], dtype=np.float32)
    for text, expected in [
        ("x + y", [[11, 21, 31], [12, 22, 32]]),
        ("x > 1", [[0] * 3, [1] * 3]),
        ("7", [[7] * 3] * 2),
    ]:
        values = Expression.parse(text).evaluate(x=x, y=y)
        assert values.dtype == np.float64
        assert values.tolist() == expected


@pytest.mark.filterwarnings("error")
def test_nan_and_infinity_pass_through_without_a_warning():
    np.testing.assert_equal(Expression.parse("max(1/sqrt(x), 0)").evaluate(x=[-1, 0, 4]), [np.nan, np.inf, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("raduis", "Did you mean radius?"),
        ("sine(x)", "Did you mean sin?"),
        ("Sin(x)", "Did you mean sin?"),
        ("sin", r"Write sin\(...\)"),
        ("sin(x, y)", "with 2 arguments, but it takes 1"),
        ("max(x)", "takes 2 or more"),
        ("x(1 + y)", "not a function"),
        ("2x", r"Write products with \*"),
        ("0,5", "decimals with a point"),
        ("x = 1", "Compare with =="),
        ("x < 1 & y < 1", "Write and, or, not"),
        ("np.sin(x)", "without a prefix"),
        ("x // 2", r"floor\(a / b\)"),
        ("(x + 1", "cannot be read"),
        ("x # + 1", "not allowed"),
        ("t", "may depend only on x and y"),
        ("1/0", "must be finite"),
        ("x + sqrt(-1)", "a part of it gives nan"),
        ("9**9**9", "must be finite"),
        ("9" * 400, "must be finite"),
    ],
)
def test_a_mistake_is_named_with_its_cure(text, message):
    with pytest.raises(ValueError, match=message):
        Expression.parse(text, ("x", "y"), {"radius": 1.0})


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x.__class__",
        "().__class__",
        "open(x)",
        "(lambda: 1)()",
        "[x][0]",
        "sin(x for x in y)",
        "sin(*x)",
        "sin(x=1)",
        "sin(x)(y)",
        "(x := 1)",
        "x is y",
        "x in y",
        "x << 1",
        "(yield)",
        "await x",
        "1j",
        "None",
        "...",
        "f'{x}'",
        "x\0",
    ],
)
def test_python_beyond_the_allowed_operations_is_refused(text):
    with pytest.raises(ValueError, match=r"cannot be read|unknown function"):
        Expression.parse(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x" + " " * 10_000, "the limit is 10000"),
        ("-" * 9000 + "x", "nested more than 200 deep"),
        ("x" + "+x" * 4000, "nested more than 200 deep"),
        ("(" * 1000 + "x" + ")" * 1000, "nested more than 200 deep"),
        ("0<(" * 40 + "x" + ")<1" * 40, "more than 10000 terms"),
    ],
    ids=["long", "signs", "sum", "brackets", "doubling"],
)
def test_huge_expressions_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Expression.parse(text)


def test_a_sum_of_many_modes_is_within_the_limits():
    text = " + ".join(f"sin({mode}*x)" for mode in range(150))
    assert Expression.parse(text).evaluate(x=X) == pytest.approx(sum(math.sin(mode * X) for mode in range(150)))


def test_a_program_may_fill_the_stack_but_not_overflow_it():
    def nested(values):
        return "x+(" * (values - 1) + "x" + ")" * (values - 1)

    assert Expression.parse(nested(MAX_STACK)).evaluate(x=1) == MAX_STACK
    with pytest.raises(ValueError, match="more than 32 values"):
        Expression.parse(nested(MAX_STACK + 1))


TOKENS = "x y t pi 1 0 2.5 1e999 + - * / ^ % < == ( ( ) ) , . and not if else lambda sin( min( where( _ ' [ ] : = j"


@seeded
@given(st.text(max_size=20) | st.lists(st.sampled_from(TOKENS.split()), max_size=9).map(" ".join))
def test_any_text_is_refused_or_gives_a_sound_program(text):
    try:
        program = Expression.parse(text).program
    except ValueError as error:
        assert str(error).isprintable()
        return
    height = 0
    for item in program:
        assert item in OPERATIONS or item in ("x", "y", "z", "t") or (type(item) is float and math.isfinite(item))
        assert height >= OPERATIONS.get(item, 0)
        height += 1 - OPERATIONS.get(item, 0)
    assert height == 1


FORMS = {
    "({} + {})": lambda a, b, c: a + b,
    "({} - {} * {})": lambda a, b, c: a - b * c,
    "({} % -3)": lambda a, b, c: a % -3,
    "(-{})": lambda a, b, c: -a,
    "({} < {} <= {})": lambda a, b, c: float(a < b <= c),
    "({} or {} and not {})": lambda a, b, c: float(bool(a or (b and not c))),
    "({} if {} else {})": lambda a, b, c: a if b else c,
    "min({}, {}, {})": min,
    "floor({} / 2)": lambda a, b, c: float(math.floor(a / 2)),
}


def compose(form, *parts):
    texts, values = zip(*parts, strict=True)
    return form.format(*texts), FORMS[form](*values)


@seeded
@given(
    st.recursive(
        st.sampled_from([("x", X), ("y", Y), ("0", 0.0), ("1", 1.0), ("2.5", 2.5)]),
        lambda part: st.builds(compose, st.sampled_from(list(FORMS)), part, part, part),
        max_leaves=15,
    )
)
def test_random_formulas_agree_with_python(formula):
    text, value = formula
    assert Expression.parse(text).evaluate(x=X, y=Y) == value

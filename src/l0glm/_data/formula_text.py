"""A formula's text: its two sides, and the columns that it names."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from .._base.extras import import_extra

formulaic = import_extra("formulaic", "formula")
errors = import_extra("formulaic.errors", "formula")
algorithms = import_extra("formulaic.parser.algos", "formula")

_VARIABLE = re.compile(r"`([^`]+)`|Q\(['\"](.+?)['\"]\)|(?<![\w.])(\w+)\b(?!\(|\s*=[^=])")
_NAME_OR_TEXT = re.compile(r"""`[^`]*`|Q\(['"].+?['"]\)|'[^']*'|"[^"]*"|[\w.]+""")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Formulaic takes columns of these names for its constant, so it sees them under a prefix.
_RESERVED, _PREFIX = ("Intercept", "0", "1"), "_l0glm_"
_IN_PLACE_OF_R = {
    "cbind": "write a proportion, such as I(successes / trials), and give the trials as weights; "
    "or, for channels, 'y1 + y2 ~'",
    "Surv": "write Surv(time, event) or Surv(start, stop, event), alone before ~",
    "offset": "put the values in a column, and write + offset(column) or name it in the offset "
    "argument",
    "strata": "put the labels in one column, and write + strata(column) or pass the family "
    "Cox(strata='column')",
    "cluster": "put the labels in one column, and write + cluster(column) or name it in the "
    "cluster argument",
}
_ROW_CALL = re.compile(r"(offset|strata|cluster)\(\s*(?:`([^`]+)`|([\w.]+))\s*\)")
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)


def alias(column: str) -> str:
    return _PREFIX + column if column in _RESERVED else column


def without_aliases(text: str) -> str:
    return text.replace(_PREFIX, "")


def explain(error: Exception) -> str:
    """Formulaic's message as plain text."""
    return without_aliases(_COLOUR.sub("", str(error)))


def translate_r(formula: str) -> tuple[str, dict[str, str], bool]:
    """The formula without R's special terms, the column that each of those names, and whether the
    response was Surv()."""
    try:
        tokens = list(algorithms.tokenize(formula))
    except errors.FormulaicError as error:
        raise ValueError(f"formula cannot be read: {explain(error)}") from None
    named: dict[str, str] = {}
    is_survival, symbols = False, ["", *(token.token for token in tokens), ""]
    for place, token in reversed(list(enumerate(tokens))):
        call = _CALL.fullmatch(token.token) if token.kind.value == "python" else None
        if call is None or call[1] not in _IN_PLACE_OF_R:
            continue
        before, after, row_call = symbols[place], symbols[place + 2], _ROW_CALL.fullmatch(call[0])
        start = formula.index(call[0], token.source_start)
        if call[1] == "Surv" and not before and after[:1] == "~" and (parts := _survival(call[2])):
            text, is_survival = " + ".join(parts), True
        elif row_call and call[1] not in named and before in ("~", "+") and after in ("", "+", "-"):
            named[call[1]] = row_call[2] or row_call[3]
            text = "1" if before == "~" else ""
            start = start if text else formula.rindex("+", 0, start)
        else:
            raise ValueError(f"formula cannot take {call[0]}: {_IN_PLACE_OF_R[call[1]]}")
        formula = formula[:start] + text + formula[start:].split(call[0], 1)[1]
    return formula, named, is_survival


def _survival(arguments: str) -> list[str]:
    """As terms; none unless there are two or three, without keywords."""
    parts = [""]
    for piece in arguments.split(","):
        is_whole = all(parts[-1].count(a) == parts[-1].count(b) for a, b in ("()", "[]"))
        parts += [piece] if is_whole else [parts.pop() + "," + piece]
    parts = [part.strip() for part in parts[1:]]
    if len(parts) not in (2, 3) or any(re.match(r"$|\w+\s*=[^=]", part) for part in parts):
        return []
    return [part if re.fullmatch(r"[\w.]+|`[^`]+`", part) else f"I({part})" for part in parts]


def python_code(terms: Iterable[Any]) -> str:
    factors = (factor for term in terms for factor in term.factors)
    return " ".join(factor.expr for factor in factors if factor.eval_method.value == "python")


def names_in_code(code: str) -> set[str]:
    # Not formulaic's `required_variables`, which misses the arguments of stateful transforms.
    return set(map("".join, _VARIABLE.findall(code)))


def names_in(terms: Any) -> set[str]:
    """All that may be columns, under their aliases."""
    factors = (factor for term in terms for factor in term.factors)
    plain = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
    return plain | names_in_code(python_code(terms))


def parse(formula: str, columns: Collection[str]) -> Any:
    """`columns` are those that "." may stand for, unless the response uses them."""

    def aliased(match: re.Match[str]) -> str:
        forms = ("`{}`", "Q('{}')", 'Q("{}")')
        for name in filter(columns.__contains__, _RESERVED):
            if match[0] in [form.format(name) for form in forms] or match[0] == name == "Intercept":
                return alias(name)
        return match[0]

    text, available = _NAME_OR_TEXT.sub(aliased, formula), list(map(alias, columns))
    try:
        _refuse_arithmetic(text)
        used = names_in(_sides(text, available).lhs)
        parsed = _sides(text, [name for name in available if name not in used])
    except (errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula cannot be read: {explain(error)}") from None
    if both := [str(term) for term in parsed.lhs if term in parsed.rhs]:
        raise ValueError(f"formula has its response {without_aliases(both[0])} on both sides of ~")
    return parsed


def left_side(formula: str) -> str:
    tokens = algorithms.tokenize(formula)
    tilde = next(t for t in tokens if t.kind.value == "operator" and "~" in t.token)
    return formula[: formula.index("~", tilde.source_start)]


def _sides(text: str, available: list[str]) -> Any:
    parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": available})
    sides = (getattr(parsed, side, None) for side in ("lhs", "rhs"))
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError("formula must have the form 'y ~ terms', without |")
    return parsed


def _refuse_arithmetic(text: str) -> None:
    """Before ~ too, formulaic reads operators as those of terms: "post - pre" is just post."""
    for token in algorithms.tokenize(text):
        kind = token.kind.value
        symbol, tilde, _ = token.token.partition("~")
        if kind == "value" or (kind == "operator" and symbol not in ("", "+", "|")):
            left = without_aliases(text[: text.find("~", token.source_start)].strip())
            raise ValueError(
                f"formula has {symbol!r} before ~, where only + may join columns: for arithmetic "
                f"write I({left.replace('^', '**')}), and put a column's odd name in backticks"
            )
        if kind == "operator" and tilde:
            return

"""Skipping the statements of a Mathematica or Python file that cannot change its data."""

import re

from cicy_mlflow.formats.readers.records import create_expression_error, parse_number
from cicy_mlflow.formats.readers.tokenizer import Tokenizer

# Functions that print, manage contexts or compute without side effects.
_INERT_FUNCTIONS = (
    "Print", "StylePrint", "CellPrint", "Echo", "Message", "Information", "BeginPackage",
    "EndPackage", "Begin", "End", "Needs", "Clear", "ClearAll", "Remove", "Protect", "Unprotect",
    "SetAttributes", "On", "Off", "SetDirectory", "NotebookDirectory", "Length", "Dimensions",
    "ToString", "StringJoin", "Style", "TextCell", "Cell", "Row", "Column", "RGBColor", "GrayLevel",
    "print", "len", "str",
)  # fmt: skip
_MATRIX_IN_STRING = re.compile(r"[\[{]\s*\d|^\W*\d+[\s,;|]+\d")
_MUTATION = re.compile(r"\+\+|--|=|//|@")


def skip_inert_statement(tokenizer: Tokenizer, is_assigned: bool) -> bool:
    """Skip the current statement of `tokenizer` if it is inert, and return whether it was skipped.

    `is_assigned` is set after `name =`, where a number or a boolean defines a constant.
    """
    if tokenizer.kind == "message":  # name::usage = "..."
        tokenizer.consume_token()
        _skip_strings(tokenizer)
    elif tokenizer.kind == "atom" and tokenizer.token in _INERT_FUNCTIONS:
        _skip_call(tokenizer)
    elif tokenizer.kind == "string" and not _MATRIX_IN_STRING.search(tokenizer.token):
        _skip_strings(tokenizer)
    elif is_assigned and tokenizer.kind == "atom" and _is_constant(tokenizer.token):
        tokenizer.consume_token()
    else:
        return False
    if tokenizer.kind not in ("end", "statement") and "\n" not in tokenizer.whitespace:
        raise create_expression_error(tokenizer.get_location(), tokenizer.token)
    return True


def _is_constant(token: str) -> bool:
    return token in ("True", "False", "None") or not isinstance(parse_number(token), str)


def _skip_strings(tokenizer: Tokenizer) -> None:
    while tokenizer.kind == "string" or tokenizer.token in ("<", ">"):  # <> joins two strings
        tokenizer.consume_token()


def _skip_call(tokenizer: Tokenizer) -> None:
    """Skip the call of an inert function, refusing arguments that may have side effects."""
    location = tokenizer.get_location()
    bracket_depth = tokenizer.bracket_depth
    function_name = tokenizer.consume_token()
    if tokenizer.kind not in ("open", "integer_list"):
        raise create_expression_error(location, function_name)
    is_python = tokenizer.token == "("  # in a Python call, = is a keyword argument
    while True:
        kind = tokenizer.kind
        token = tokenizer.consume_token()
        is_call = kind == "atom" and not tokenizer.whitespace and tokenizer.token[:1] in ("[", "(")
        is_mutation = kind == "statement" and not is_python
        is_mutation |= kind == "atom" and bool(_MUTATION.search(token))
        if kind == "end" or is_mutation or (is_call and token not in _INERT_FUNCTIONS):
            raise create_expression_error(location, token or function_name)
        if tokenizer.bracket_depth <= bracket_depth:
            return

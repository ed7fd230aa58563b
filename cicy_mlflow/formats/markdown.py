"""Markdown for the descriptions in the MLflow UI, in which a user's text stays text."""

import re
from collections.abc import Iterable


def escape_markdown(text: str) -> str:
    """Return `text` with a backslash before each character that could start markup."""
    return re.sub(r"[\\|<`*\[]", r"\\\g<0>", text)


def format_link(text: str, url: str) -> str:
    """Return a link to `url`, whose plain `text` has every punctuation mark encoded."""
    encoded = re.sub(r"[^\w =:,.-]|\b_|_\b", lambda match: f"&#{ord(match[0])};", text)
    return f"[{encoded}]({url})"


def format_code(text: str) -> str:
    """Return `text` as inline code, on one line."""
    text = " ".join(text.split())
    fence = _create_fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def format_code_block(text: str) -> str:
    """Return `text` as a block of code."""
    fence = _create_fence(text, 3)
    return f"{fence}\n{text}\n{fence}"


def format_list(lines: Iterable[str]) -> str:
    """Return `lines`, which are Markdown, as a list."""
    return "\n".join(f"- {line}" for line in lines)


def _create_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])

"""Updating a generated description while keeping the text that users have added to it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

# The lines that differ between two generated descriptions of one model.
_VARYING_LINE = re.compile(
    r"- Guessing [\w =,]+: [\d.]+%"
    r"|- Learned \w+: .*(validation [\d.]+%|validation R² [-\d.]+|MCC [-\d.]+|so it is that guess)"
    r"|- For \w+ the stack is .* against its best member on validation, \w+\."
    r"|`\w+`, .*, learned [\w, ]+ of the [\w-]+ in `[\w-]+`\."
    r"( No test row has the manifold id [\w ,]+\.| The split is by matrix[\w ,]+\.)?"
)


def merge_description(
    current: str, generated: str, previous_texts: Iterable[str], max_length: int
) -> str:
    """Return the lines that users wrote in `current`, followed by `generated`.

    `previous_texts` are generated texts that `current` may contain. If the result is longer than
    `max_length`, the generated part is truncated.
    """
    candidates = (_subtract_lines(current, text) for text in {generated, *previous_texts})
    user_text = min(candidates, key=lambda text: (len(text), text))
    return "\n\n".join(filter(None, [user_text, generated]))[: max(max_length, len(user_text))]


def _subtract_lines(text: str, generated: str) -> str:
    """Return the lines of `text` that do not come from `generated`."""
    lines = text.splitlines()
    matcher = SequenceMatcher(None, generated.splitlines(), lines, autojunk=False)
    user_lines = []
    for operation, _, _, start, end in matcher.get_opcodes():
        if operation == "insert":
            user_lines += lines[start:end]
        elif operation == "replace":  # the new lines may be those of a deleted version
            user_lines += [line for line in lines[start:end] if not _VARYING_LINE.fullmatch(line)]
    return "\n".join(user_lines).strip("\n")

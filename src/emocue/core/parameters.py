"""Python parameter names in messages, and their translation for other front ends.

A library message names a parameter in backticks, alone or with a Python literal:

    `speakers`    `layout="mmgcn"`    `overwrite=True`    `columns={"text": "NAME"}`

The CLI shows these as --speakers, --layout mmgcn, --overwrite and --column text=NAME.
"""

import ast
import re
from collections.abc import Mapping

_PARAMETER = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`\n]{1,300}))?`")


def translate_parameters(message: str, names: Mapping[str, str]) -> str:
    """Replace the parameters in a message with a front end's own names for them.

    Args:
        message: The text of an error or a warning.
        names: The front end's name for each Python parameter, as in {"columns": "--column"}.
            Other parameters are left unchanged.
    """

    def translate_match(match: re.Match[str]) -> str:
        if (name := names.get(match["name"])) is None:
            return match[0]
        return " ".join(
            f"{name} {value}".rstrip() for value in _format_values(match["value"] or "True")
        )

    return _PARAMETER.sub(translate_match, message)


def _format_values(literal: str) -> list[str]:
    """Return the value of each occurrence of an option: none for True, KEY=VALUE for a dict."""
    try:
        value = ast.literal_eval(literal)
    except ValueError, SyntaxError, TypeError:
        value = literal
    if value is True:
        return [""]
    values = _format_pairs(value) if isinstance(value, dict) else [str(value)]
    return [f'"{text}"' if re.search(r"[\s()&|;<>']", text) else text for text in values]


def _format_pairs(mapping: Mapping[object, object], prefix: str = "") -> list[str]:
    pairs = []
    for key, value in mapping.items():
        if isinstance(value, dict):
            pairs += _format_pairs(value, f"{prefix}{key}.")
        else:
            pairs.append(
                f"{prefix}{key}={str(value).lower() if isinstance(value, bool) else value}"
            )
    return pairs

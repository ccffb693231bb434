"""A checkpoint as it is stored: plain JSON, in which a secret stays a secret and keeps its value.

With secrets, a second line repeats the first, with `[class, value]` in place of each mask.
"""

import base64
import json
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr

from ..errors import InvalidInput
from ..plumbing import jsontext, nested


def encode(state: Any) -> str:
    text = jsontext.encode(state := nested.listed(state), round_trip=True)
    held = jsontext.count_secrets(jsontext.ANY.dump_python(state, round_trip=True, warnings=False))
    if not held:
        return text
    kept = []

    def keep(secret: Any, shown: Any) -> Any:
        kept.append(secret)
        value = jsontext.reveal(secret, shown)
        if shown and value == shown != jsontext.MASK.strip('"'):  # its model writes it in the clear
            return shown
        return [
            next((k.__name__ for k in (SecretStr, SecretBytes) if isinstance(secret, k)), ""),
            value,
        ]

    exact = jsontext.revealed(state, by_alias=True, each=keep)
    if len(kept) < held:
        raise InvalidInput(
            "The checkpoint has a secret that would come back masked, such as one in a key. "
            "Make it a value of a dict, a list or a model."
        )
    return f"{text}\n{jsontext.dump(exact)}"


def decode(text: str | None) -> Any:
    shown, _, exact = (text or "null").partition("\n")
    return _restored(json.loads(shown), json.loads(exact)) if exact else json.loads(shown)


def _restored(shown: Any, exact: Any) -> Any:
    if isinstance(shown, dict):
        return {key: _restored(shown[key], part) for key, part in exact.items()}
    if isinstance(shown, list):
        return list(map(_restored, shown, exact))
    match exact:
        case ["SecretStr", text]:
            return SecretStr(text)
        case ["SecretBytes", text]:
            return SecretBytes(base64.urlsafe_b64decode(text))
        case [_, value]:
            return Secret(value)
    return exact

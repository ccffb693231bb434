"""A job's arguments: checking them, and preparing them for each run."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..errors import InvalidInput
from ..model.jobs import JobSpec
from ..plumbing.jsontext import ANY, GIVEN, MASK, check_size, count_secrets, dump, encode, size
from ..tasks.definition import Definition
from ..tasks.signature import Signature


class Prepared(NamedTuple):
    """One run's arguments, with its own values for the defaults that are made anew."""

    text: str
    limit_key: str | None


Stock = Mapping[str, list[Prepared]]  # by stored spec, so that an edited job finds none


def checked(args: dict[str, Any], signature: Signature, limit: int) -> dict[str, Any]:
    """As plain JSON values, which is how a job keeps them."""
    args = signature.with_digits(args)
    given = encode(args, round_trip=True).encode()
    if count_secrets(ANY.dump_python(args, warnings=False)):
        raise InvalidInput(
            "A job keeps its arguments as plain JSON. Read a secret in the task, or pass its "
            "text to a parameter that is typed as a secret."
        )
    for name in signature.secrets & args.keys():
        if MASK in encode(args[name]):
            raise InvalidInput(
                f"{name}: it holds a mask, which would replace the secret. Send the secret "
                "itself, or leave the whole argument as it was shown."
            )
    stored = signature.encode(signature.validate(given), given)
    check_size("Its size", size(stored), limit, "max_args_size")
    plain: dict[str, Any] = json.loads(given)
    if plain != args and not signature.mean_the_same(args, given):
        raise InvalidInput(
            "They would change when kept as JSON. Write them as a client would send them, in "
            "dicts, lists, text and numbers."
        )
    return plain


def unmasked(args: Any, old: Any, signature: Signature) -> Any:
    """An edit that sends back a mask, as it was shown, keeps the secret behind it."""
    if not (isinstance(args, Mapping) and isinstance(old, dict)):
        return args
    shown = signature.masked(old)
    return {k: old[k] if k in old and _is(v, shown[k]) else v for k, v in args.items()}


def _is(value: object, shown: object) -> bool:
    return isinstance(value, str) and value == shown


def prepare(counts: Mapping[str, int], types: Mapping[str, Definition]) -> Stock:
    """For so many runs of each stored spec. It runs the host's validators: not in a transaction."""
    stock = {}
    for text, count in counts.items():
        try:
            spec = JobSpec.model_validate_json(text)
        except ValidationError:  # the transaction reports a broken job
            continue
        if definition := types.get(spec.task):
            stock[text] = [for_a_run(spec, definition) for _ in range(count)]
    return stock


def for_a_run(spec: JobSpec, definition: Definition) -> Prepared:
    signature, given = definition.signature, dump(spec.args)
    try:
        values = signature.validate(given.encode())
        return Prepared(
            signature.encode(values, given.encode()), definition.limit_key(values, None)
        )
    except Exception:  # arguments that no longer fit are not refused here: the run says so
        text = f"{dump(signature.masked(spec.args))}{GIVEN}{given}}}"
        return Prepared(text, definition.limit_key({}, None))

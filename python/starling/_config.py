"""Turns a config, given as a path or a dict, into arguments of `starling run`."""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from starling._errors import Refused

Config = str | os.PathLike[str] | Mapping[str, Any]

# The keys of these tables are the user's own, and may be any text.
_FREE_TABLES = ("python.options", "sharing.options")


def config_arguments(config: Config, overrides: Mapping[str, Any] | None = None) -> list[str]:
    """Returns the arguments that stand for a config. They must come last, as they may end the flags."""
    if isinstance(config, Mapping):
        # A free table is given whole, so that its keys need no care. It goes first, or it would undo dotted keys.
        settings = sorted(_flatten(config, whole=_FREE_TABLES), key=lambda setting: setting[0] not in _FREE_TABLES)
        file = []
    elif isinstance(config, str | os.PathLike):
        settings = []
        file = ["--", os.path.expanduser(config)]
    else:
        raise Refused(f"config must be a path, an example's name or a dict, not {type(config).__name__}")
    if overrides is not None:
        if not isinstance(overrides, Mapping):
            raise Refused(f"overrides must be a dict, not {type(overrides).__name__}")
        settings += _flatten(overrides, whole=())
    return [f"--set={key}={_toml(value, key)}" for key, value in settings] + file


def _flatten(table: Mapping[str, Any], whole: tuple[str, ...], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Lists the values that are not None, by dotted key. It does not go into an option's value or a `whole` table."""
    for name, value in table.items():
        if not isinstance(name, str) or "=" in name or not name.isprintable():
            raise Refused(f"{prefix}{name!r} cannot be a config key, which is printable text without '='")
        key = prefix + name
        is_option = any(key.startswith(f"{free}.") for free in _FREE_TABLES)
        if isinstance(value, Mapping) and key not in whole and not is_option:
            yield from _flatten(value, whole, f"{key}.")
        elif value is not None:
            yield key, value


def _toml(value: object, key: str) -> str:
    """Spells a value in TOML. Errors call it by the key."""
    if hasattr(value, "tolist"):  # the scalars and arrays of NumPy and PyTorch
        value = value.tolist()
    match value:
        case bool():
            return "true" if value else "false"
        case int() if -(2**63) <= value < 2**63:
            return str(int(value))
        case int():
            raise Refused(f"{key}: {value} does not fit in 64 bits")
        case float():
            return repr(float(value))  # TOML spells inf and nan as Python does
        case str() | os.PathLike():
            return _toml_string(os.fsdecode(value), key)
        case timedelta():
            return f'"{value // timedelta(microseconds=1)}us"'
        case list() | tuple() | range():
            return "[" + ", ".join(_toml(entry, f"{key}[{i}]") for i, entry in enumerate(value)) + "]"
        case Mapping():
            return _toml_table(value, key)
    if key == "python.learner" and callable(value):
        raise Refused(
            'python.learner must be text such as "task.py:make", since other processes import it; '
            "in a notebook, %%writefile task.py saves a cell"
        )
    kind = "None" if value is None else f"a value of type {type(value).__name__}"
    raise Refused(f"{key}: a config cannot hold {kind}; use numbers, text, booleans, paths, lists and dicts")


def _toml_table(table: Mapping[object, object], key: str) -> str:
    entries = []
    for name, value in table.items():
        if not isinstance(name, str):
            raise Refused(f"{key}: the keys of a table must be text, and {name!r} is not")
        if value is not None:
            entries.append(f"{_toml_string(name, key)} = {_toml(value, f'{key}.{name}')}")
    return "{" + ", ".join(entries) + "}"


def _toml_string(text: str, key: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Refused(f"{key}: {text!r} is not valid Unicode") from None
    # JSON's escapes are TOML's too. Only DEL needs one in TOML and not in JSON.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

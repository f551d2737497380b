"""The one file format of `save` and `load`: a JSON tree and its arrays, in an `.npz` file. Host.

`docs/saving.md` states it. Saved classes and their fields are part of the format: to rename one,
raise `VERSION` and migrate the older trees.
"""

import collections
import dataclasses
import json
import math
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from mojax.files import FilePath, replacing

T = TypeVar("T", bound=type)

VERSION = 1
MAX_BYTES = 2**34  # once unpacked


class Form(NamedTuple):
    """How a class is saved."""

    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]  # takes the fields as keywords


_FORMS: dict[type, Form] = {}


def declare(cls: type, fields: Callable[[Any], dict[str, Any]], build: Callable[..., Any]) -> None:
    _FORMS[cls] = Form(fields, build)


def saved(cls: T) -> T:
    """Declares a dataclass or a named tuple that is saved as its fields."""
    declare(cls, fields_of, cls)
    return cls


def fields_of(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {x.name: getattr(value, x.name) for x in dataclasses.fields(value) if x.init}


class Saveable:
    def save(self, path: FilePath) -> None:
        """Writes a file that `mojax.load` opens. An earlier one stays whole until this one is."""
        save(path, self)


def save(path: FilePath, value: Any) -> None:
    """Writes a graph, a result, a `LinearSupport`, or lists and dicts of these and of arrays.

    An earlier file stays whole until the new one is.
    """
    arrays: dict[str, Any] = {}
    header = {"format": "mojax", "version": VERSION, "value": _encode(value, arrays)}
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        raise ValueError(f"Cannot save {size:,} bytes in one file; the limit is {MAX_BYTES:,}.")
    arrays["header"] = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with replacing(path, binary=True) as stream:
        np.savez(stream, **arrays)


def check(value: Any) -> None:
    """Raises now what saving would raise after a long run."""
    _encode(value, {})


def can_save(value: Any) -> bool:
    """Whether `value` is of a declared class, and would come back as it is."""
    try:
        return '"record":' not in json.dumps(_encode(value, {})) and type(value) in _FORMS
    except TypeError:
        return False


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_encode(item, arrays) for item in items]

    def by_name(fields: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(fields, each(fields.values()), strict=True))

    def kept(array: np.ndarray, kind: str) -> dict[str, str]:
        if array.dtype.hasobject:
            raise TypeError("Cannot save an array of Python objects. Use a list.")
        arrays[name := str(len(arrays))] = array
        is_extended = array.dtype.isbuiltin == 2  # such as bfloat16, which .npy does not know
        if is_extended:
            arrays[name] = array.view(f"u{array.itemsize}")
        return {kind: name, **({"dtype": array.dtype.name} if is_extended else {})}

    kind = type(value)
    if kind in _FORMS:
        return {"class": kind.__name__, "fields": by_name(_FORMS[kind].fields(value))}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return _encode(value.item(), arrays)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return {
            "key": _encode(jax.random.key_data(value), arrays),
            "impl": str(jax.random.key_impl(value)),
        }
    if isinstance(value, np.ndarray | np.generic | jax.Array) and not np.ma.is_masked(value):
        return kept(np.asarray(value), "array")
    if kind is list:
        forms = {(x.shape, x.dtype) if type(x) is np.ndarray and x.ndim else None for x in value}
        return (
            kept(np.stack(value), "rows") if len(forms) == 1 and None not in forms else each(value)
        )
    if kind is tuple:
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"keys": each(value), "values": each(value.values())}
    if hasattr(value, "_asdict") or (dataclasses.is_dataclass(value) and not callable(value)):
        fields = fields_of(value)
        if not any(name.startswith("_") for name in fields):
            return {"record": kind.__name__, "fields": by_name(fields)}
    raise TypeError(
        f"Cannot save {repr(value)[:60]}, a {kind.__name__}. A file holds no code: only numbers, "
        "text, arrays, and lists, tuples, dicts and dataclasses of those."
    )


def load(path: FilePath) -> Any:
    """Returns what `save` wrote, with NumPy arrays for JAX's. It runs no code from the file."""
    with open(path, "rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
                return _decode(_read_header(arrays), arrays)
        except _DAMAGE as error:
            cause = (
                error
                if isinstance(error, _Refusal)
                else f"it is damaged, or no file of mojax's ({error})"
            )
            raise ValueError(f"Cannot load {path}: {cause}.") from None


class _Refusal(ValueError):
    pass


_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError, SyntaxError),
)


def _read_header(arrays: Any) -> Any:
    if (size := sum(entry.file_size for entry in arrays.zip.infolist())) > MAX_BYTES:
        raise _Refusal(f"it holds {size:,} bytes; the limit is {MAX_BYTES:,}")
    # NumPy stops at the end of an array, which a damaged shape puts short of the checksum.
    if arrays.zip.testzip() is not None:
        raise ValueError("a checksum is wrong")
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != "mojax" or header["version"] != VERSION:
        raise _Refusal(
            f"it has version {header['version']!r} of the format, and this mojax reads "
            f"{VERSION}. Upgrade mojax"
        )
    return header["value"]


def _decode(tree: Any, arrays: Any) -> Any:
    def each(items: Any) -> list[Any]:
        return [_decode(item, arrays) for item in items]

    def by_name(fields: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(fields, each(fields.values()), strict=True))

    match tree:
        case list():
            return each(tree)
        case {"class": name, "fields": fields}:
            forms = {cls.__name__: form for cls, form in _FORMS.items()}
            return forms[name].build(**by_name(fields))
        case {"record": name, "fields": fields}:
            return collections.namedtuple(name, fields)(**by_name(fields))
        case {"array": name} | {"rows": name}:
            array = arrays[name].view(tree["dtype"]) if "dtype" in tree else arrays[name]
            return list(array) if "rows" in tree else array
        case {"key": data, "impl": name}:
            return jax.random.wrap_key_data(_decode(data, arrays), impl=name)
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(each(items))
        case dict():
            return dict(zip(each(tree["keys"]), each(tree["values"]), strict=True))
    return tree

"""Builds `reference.md` from the docstrings: `python docs/reference.py`."""

import dataclasses
import enum
import inspect
import re
from pathlib import Path

import mojax

PAGE = Path(__file__).with_suffix(".md")
# The contracts that solvers and environments keep with their drivers.
INTERNAL = {"Steppable", "Environment"}


def _signature(function):
    signature = inspect.signature(function)
    plain = [
        x.replace(annotation=x.empty) for x in signature.parameters.values() if x.name != "self"
    ]
    return str(signature.replace(parameters=plain, return_annotation=signature.empty))


def _prose(text):
    """Turns `Args:` and the like into lists, and examples into blocks."""
    paragraphs = []
    for paragraph in inspect.cleandoc(text or "").split("\n\n"):
        if paragraph.startswith(">>>"):
            paragraphs.append(f"```text\n{paragraph}\n```")
        elif re.match(r"(Args|Attributes|Raises):\n", paragraph):
            items = re.sub(r"\n {8}", " ", paragraph).split("\n    ")
            verb = "Raises " * (items[0] == "Raises:")
            paragraphs.append(
                "\n".join(re.sub("(.+?):", rf"- {verb}`\1`:", x, count=1) for x in items[1:])
            )
        else:
            paragraphs.append(" ".join(paragraph.split()))
    return "\n\n".join(paragraphs)


def _members(cls, described):
    """Yields a line for each public method and property that no listed base class has."""
    names = {name for base in cls.__mro__ if base.__name__ in INTERNAL for name in vars(base)}
    names |= {name for base in cls.__mro__[1:] if base in described for name in dir(base)}
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else member
        if name[0] == "_" or name in names or not inspect.isfunction(function):
            continue
        call = "" if isinstance(member, property) else _signature(function)
        text = _prose(function.__doc__).replace("\n", "\n  ").replace("\n  \n", "\n\n")
        yield f"- `{name}{call}`" + f": {text}" * bool(text)


def _entry(name, value, described):
    if not inspect.isclass(value):
        return [f"### `{name}{_signature(value)}`", _prose(value.__doc__)]
    text = _prose(value.__doc__)
    if issubclass(value, enum.Enum):
        return [f"### `{name}`", "One of " + ", ".join(f"`{x.name}`" for x in value) + "."]
    is_made = issubclass(value, mojax.Solver | mojax.bandits.Policy) or not (
        issubclass(value, tuple | Exception)
        or (dataclasses.is_dataclass(value) and value.__init__.__code__.co_filename == "<string>")
    )
    fields = (
        [x.name for x in dataclasses.fields(value)]
        if dataclasses.is_dataclass(value)
        else getattr(value, "_fields", ())
    )
    bases = [f"`{x.__name__}`" for x in value.__mro__[1:] if x in described][:1]
    return [
        f"### `{name}{_signature(value) if is_made else ''}`",
        "" if text.startswith(f"{name}(") else text,
        "".join(f"It has all that {base} has." for base in bases),
        "" if is_made or not fields else "Fields: " + ", ".join(f"`{x}`" for x in fields) + ".",
        "\n".join(_members(value, described)),
    ]


def build():
    modules = mojax, mojax.bandits, mojax.plot
    public = {m: {name: getattr(m, name) for name in m.__all__} for m in modules}
    described = [x for names in public.values() for x in names.values()]
    parts = ["# API reference", "Built from the docstrings by `python docs/reference.py`."]
    for module, names in public.items():
        parts += [f"## `{module.__name__}`", _prose(module.__doc__)]
        for name, value in names.items():
            parts += [] if inspect.ismodule(value) else _entry(name, value, described)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), "utf-8")

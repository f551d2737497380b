"""Frozen dataclasses that JAX can pass through its transformations."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")
STATIC = {"static": True}  # a field's metadata


def static(**options: Any) -> Any:
    """Declares a field that is part of the compiled program. Its value must be hashable."""
    return dataclasses.field(metadata=STATIC, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def frozen(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass and a pytree whose other fields are its leaves."""
    return register(dataclasses.dataclass(frozen=True, repr=not hasattr(cls, "_summary"))(cls))


def register(cls: type[T]) -> type[T]:
    """Makes a dataclass a pytree."""
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    leaves = [field.name for field in fields if field.name not in fixed]

    def flatten(instance: T) -> tuple[list[Any], tuple[Any, ...]]:
        # With the class left out, two classes with the same fields would have equal treedefs.
        key = (cls, *(getattr(instance, name) for name in fixed))
        return [getattr(instance, name) for name in leaves], key

    def unflatten(key: tuple[Any, ...], values: Any) -> T:
        # No constructor: JAX unflattens placeholders, which would fail validation.
        instance = object.__new__(cls)
        vars(instance).update(zip(fixed + leaves, (*key[1:], *values), strict=True))
        return instance

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)
    return cls

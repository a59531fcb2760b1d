"""Numba kernels with a disk cache that stays right across edits and upgrades."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, NullCache
from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()


def _stamp(function: FunctionType) -> str:
    """A digest of the function's file and of the kernels, tuples and numbers that the file imports."""
    path = function.__code__.co_filename
    digest = hashlib.sha256(_source(path))
    for name, value in function.__globals__.items():
        if is_jitted(value) and value.py_func.__code__.co_filename != path:
            digest.update(f"{name}={value.py_func.__qualname__}".encode())
        elif isinstance(value, int | float | tuple) or (isinstance(value, type) and issubclass(value, tuple)):
            digest.update(f"{name}={getattr(value, '_fields', value)}".encode())
    return digest.hexdigest()[:12]


class _CachePerSignature(NullCache):
    """Numba's own cache, with separate files for each signature.

    Numba keeps one index per function. Processes that compile different signatures at once can cross its
    entries, and one entry for a class that is gone, such as a user's own, makes all of it unreadable.
    """

    def __init__(self, function: FunctionType) -> None:
        self.function = function

    def _cache(self, signature: Any) -> Any:
        kinds = getattr(signature, "args", signature)
        described = [(str(kind), str(getattr(kind, "instance_class", ""))) for kind in kinds]
        namesake = FunctionType(self.function.__code__, self.function.__globals__)
        namesake.__qualname__ = (
            f"{self.function.__qualname__}_{hashlib.sha256(repr(described).encode()).hexdigest()[:12]}"
        )
        try:
            return FunctionCache(namesake)
        except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
            return NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._cache(signature).load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._cache(signature).save_overload(signature, compiled)


class _Kernel(CPUDispatcher):
    """Compiled for other kernels without the code that unpacks Python's arguments, which is slow to compile.

    A call from Python goes to a twin that has that code. Only the twin is cached, with its callees inside it.
    """

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(function, {}, {"nopython": True, "no_cpython_wrapper": True, **options})
        self.twin = numba.njit(**options)(function)
        self.twin._cache = _CachePerSignature(function)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.twin(*arguments, **named)


def _settings(allocates: bool) -> dict[str, Any]:
    return {"nogil": True, "error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}


def kernel_with(*, allocates: bool = False, **options: Any) -> Callable[[F], F]:
    """Compile on first call, without the GIL. `options` go to `numba.njit`.

    A kernel that `allocates` no arrays runs without reference counting, which in a
    per-agent step costs more than the arithmetic.
    """

    def compile_lazily(function: F) -> F:
        # Numba keys its cache by qualified name, and misses edits to callees in other files.
        function.__qualname__ += "_" + _stamp(cast(FunctionType, function))
        return cast(F, _Kernel(cast(FunctionType, function), _settings(allocates) | options))

    return compile_lazily


def kernel(function: F) -> F:
    """A compiled function that allocates nothing."""
    return kernel_with()(function)


def inlined(function: F) -> F:
    """A kernel that is compiled into its callers."""
    return kernel_with(forceinline=True)(function)


def view(function: F) -> F:
    """A helper that returns part of an array. Without reference counts, Numba allows that only inline."""
    return kernel_with(inline="always")(function)


def specialise(template: F, **callees: Callable[..., Any]) -> F:
    """A copy of `template` that calls `callees` in place of the globals of those names.

    The copy is compiled if every callee is, and is plain Python otherwise. Passing the
    callees as arguments would defeat the disk cache.
    """
    copy = FunctionType(template.__code__, {**template.__globals__, **callees}, template.__name__)
    if not all(map(is_jitted, callees.values())):
        # Without reference counts, a kernel that hands Python part of an array hands it the whole.
        for name, helper in template.__globals__.items():
            if is_jitted(helper) and helper.__module__ == template.__module__:
                copy.__globals__[name] = helper.py_func
        return cast(F, copy)
    if all(callee.__module__.startswith("veridic.") for callee in callees.values()):
        return cast(F, kernel(copy))
    # Edits to a user's kernel would go unseen by the cache.
    return cast(F, numba.njit(**_settings(allocates=False))(copy))


class _FirstCompile(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self.pending = [notify]

    def on_start(self, started: Any) -> None:
        while self.pending:
            self.pending.pop()()

    def on_end(self, ended: Any) -> None:
        pass


def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, if a kernel turns out not to be in the disk cache."""
    event.register("numba:compile", _FirstCompile(notify))

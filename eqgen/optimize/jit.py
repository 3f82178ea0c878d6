"""Decorators that compile the kernels, with a disk cache keyed on all the source that a kernel can use."""

import ast
import hashlib
import inspect
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba

compile_subroutine = numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy", forceinline=True)
"""Decorates a function that kernels call. Its sums may be reassociated, which lets them use SIMD instructions.

Unless it is inlined, a freshly compiled kernel calls a copy that sums in another order than the one in the disk cache.
"""


def compile_kernel(function: Any) -> Any:
    """Decorate a function that Python calls. It must fill the caller's arrays and return no array.

    numba runs Python code to return an array, and a KeyboardInterrupt raised there becomes a SystemError.
    """
    dispatcher = numba.njit(function, error_model="numpy", nogil=True)
    _enable_cache(dispatcher)  # numba's `cache=True` checks only the kernel's file.
    return dispatcher


def _enable_cache(dispatcher: Any) -> None:
    """Cache `dispatcher` under the digest of its sources, and delete its module's cache files of other digests."""
    function = dispatcher.py_func
    source_path = Path(inspect.getfile(function))
    digest = _hash_sources(function.__module__, source_path)
    # numba names the cache files after __qualname__, so two versions of the source never share a file.
    function.__qualname__ += f"_{digest}"
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # Neither the installation nor the user's cache directory is writable, so each run compiles.
        return
    for cache_file in Path(dispatcher.stats.cache_path).glob(f"{source_path.stem}.*.nb[ic]*"):
        if digest not in cache_file.name:
            with suppress(OSError):  # Another process has deleted it or, on Windows, has it open.
                cache_file.unlink()


def _hash_sources(module_name: str, source_path: Path) -> str:
    """Return a digest of the module and of all modules of its top-level package that it imports, transitively."""
    import_root = source_path.parents[module_name.count(".")]
    top_level_package = module_name.partition(".")[0]
    sources: dict[Path, bytes] = {}
    pending_names = [module_name]
    while pending_names:
        base_path = import_root.joinpath(*pending_names.pop().split("."))
        for path in (base_path.with_suffix(".py"), base_path / "__init__.py"):
            if path not in sources and path.is_file():
                sources[path] = path.read_bytes()
                names = _list_imports(sources[path], ".".join(path.parent.relative_to(import_root).parts))
                pending_names += [name for name in names if name.partition(".")[0] == top_level_package]
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *sources.values()])).hexdigest()[:12]


@cache
def _list_imports(source: bytes, package: str) -> list[str]:
    """Return the absolute names that `source` imports. Of `from a import b`, both a and a.b may be modules."""
    names: list[str] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent_name = resolve_name("." * node.level + (node.module or ""), package)
            names += [parent_name, *(f"{parent_name}.{alias.name}" for alias in node.names)]
    return names

"""Taichi's settings while it turns Python into a kernel."""

import ast
import gc
import textwrap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any

import taichi as ti
from taichi.lang import impl, kernel_impl
from taichi.lang.ast.ast_transformer import ASTTransformer
from taichi.lang.ast.ast_transformer_utils import ASTTransformerContext

from amr.device.arrays import ATOMICS, atomic

# Taichi only expands tabs with `textwrap.fill`, which is slow.
QUICK_TEXTWRAP = SimpleNamespace(fill=lambda line, **_: line.expandtabs(4).rstrip(), dedent=textwrap.dedent)


def position(context: Any, node: ast.stmt | ast.expr) -> str:
    """Where a node stands, for error messages. Taichi's own version wraps and underlines the text of every node."""
    line = node.lineno + context.lineno_offset
    return f'File "{context.file}", line {line}, in {context.func.func.__name__}:\n{context.src[node.lineno - 1]}\n'


def checked(validate: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """Taichi's check of a subscript, with one of constant indices. Out of range, they would abort the process."""

    def check(value: Any, indices: Any) -> None:
        if isinstance(value, impl.Expr) and isinstance(indices, tuple) and value.is_tensor():
            for index, size in zip(indices, value.get_shape(), strict=False):
                if isinstance(index, int) and not 0 <= index < size:
                    raise ti.TaichiTypeError(f"The index {index} is out of range: it must be from 0 to {size - 1}")
        validate(value, indices)

    return check


@contextmanager
def tracing(real: Any) -> Iterator[None]:
    """Give literals the type `real`, let device code call views, and skip work that Taichi does again and again."""
    from unittest.mock import patch  # which is slow to import

    runtime = impl.get_runtime()
    default = runtime.default_fp
    with ExitStack() as stack:
        stack.enter_context(patch.object(ASTTransformerContext, "get_pos_info", position))
        stack.enter_context(patch.object(ASTTransformer, "warn_if_is_external_func", lambda *_: None))
        stack.enter_context(patch.object(kernel_impl, "textwrap", QUICK_TEXTWRAP))
        stack.enter_context(patch.object(impl, "validate_subscript_index", checked(impl.validate_subscript_index)))
        for name in ("getsourcelines", "getsourcefile"):
            stack.enter_context(patch.object(kernel_impl, name, cache(getattr(kernel_impl, name))))
        for name in ATOMICS:
            stack.enter_context(patch.object(ti, f"atomic_{name}", atomic(name, getattr(ti, f"atomic_{name}"))))
        if gc.isenabled():  # it would search the growing syntax trees in vain
            gc.disable()
            stack.callback(gc.enable)
        runtime.set_default_fp(real)
        stack.callback(runtime.set_default_fp, default)
        yield

"""Optional libraries, imported on first use."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}: install l0glm[{extra}]") from error

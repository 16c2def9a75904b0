"""Shortening the start of a process that the product owns. A program that imports the library is left as it is."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

#: SciPy's ``from numpy import *`` loads these, which is a tenth of a whole command, and then never uses them.
_UNUSED = ("f2py", "testing", "polynomial", "ctypeslib", "char", "rec")


def defer_unused_numpy_modules() -> None:
    """Make NumPy's rarely used submodules load at their first use. Call it before SciPy is imported."""
    import numpy as np  # Importing this file must cost `--help` nothing.

    for name in _UNUSED:
        full_name = f"numpy.{name}"
        if full_name not in sys.modules and (spec := find_spec(full_name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[full_name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)

"""Moved to `layout`."""

from .layout import INDEX as INDEX

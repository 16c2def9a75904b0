"""Moved to `store.rows`."""

from .store.rows import Row as Row

"""Grids, orientation and intensity."""

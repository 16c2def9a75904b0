"""Measurements, quality flags, surfaces, DICOM objects, the report and metrics."""

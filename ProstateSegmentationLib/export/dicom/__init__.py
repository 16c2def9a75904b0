"""DICOM objects that refer to the scan's series."""

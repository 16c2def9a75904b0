"""Every file and DICOM object that is written from a result."""

"""The DICOM node of `prostate-seg listen`: it stores studies, segments each once it is quiet, and sends the results."""

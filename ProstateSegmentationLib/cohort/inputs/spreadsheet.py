"""Text as spreadsheets save it."""

import locale


def decoded(data: bytes) -> str:
    """The text of a file from a spreadsheet. A few names are too little to choose among all encodings."""
    from charset_normalizer import from_bytes

    return str(from_bytes(data, threshold=9, cp_isolation=["utf_8", "utf_16", locale.getencoding(), "cp1252"]).best())

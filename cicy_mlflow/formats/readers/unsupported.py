"""Identifying unsupported binary formats, so that an error message can name the format."""

import re

HEADER_SIZE = 512

# The first match applies. Spreadsheets and .npz files are zip files, identified by their entries.
_DESCRIPTION_BY_PATTERN = {
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"PK\x03\x04.*(Content_Types|docProps/|_rels/|xl/)": "an Excel spreadsheet (xlsx)",
    rb"PK\x03\x04.*opendocument": "an OpenDocument file (ods)",
    rb"PK\x03\x04.*\.npy": "a NumPy .npz archive (zip)",
    rb"PK(\x03\x04|\x05\x06)": "a zip archive, which must be unpacked first",
    rb".{257}ustar[\0 ]": "a tar archive, which must be unpacked first",
    rb"\x80[\x02-\x05]": "a pickle, which is never opened because it can run code",
    rb"\xd0\xcf\x11\xe0": "an Excel spreadsheet (xls)",
    rb"BZh\d1AY": "a bzip2 file, which must be unpacked first",
    rb"\xfd7zXZ": "an xz file, which must be unpacked first",
    rb"\x28\xb5\x2f\xfd": "a Zstandard file, which must be unpacked first",
    rb"7z\xbc\xaf": "a 7z archive, which must be unpacked first",
    rb"ARROW1": "an Arrow (Feather) file",
    rb"SQLite format 3": "an SQLite database",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"%PDF-": "a PDF document",
}


def identify_unsupported_format(header: bytes) -> str | None:
    """Return a description of the unsupported format that begins with `header`, or None."""
    header = header[:HEADER_SIZE]
    matches = (
        description
        for pattern, description in _DESCRIPTION_BY_PATTERN.items()
        if re.match(pattern, header, re.S)
    )
    return next(matches, None)

"""Checking the directory of a local store."""

# It has characters that are special in a URI or a shell.
SPECIAL_DIRECTORY_NAME = "José (1) me@uni.edu 100%25 #2"


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}

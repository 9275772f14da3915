"""Decodes the value of a file input, which the browser sends as base64."""

from base64 import b64decode

from qcore.validation import InputError, format_mismatch


def decode_upload(encoded: object) -> bytes:
    try:
        return b64decode(str(encoded))
    except ValueError:
        raise InputError(format_mismatch("The upload", "base64", encoded)) from None

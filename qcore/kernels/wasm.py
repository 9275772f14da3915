"""WebAssembly: turning an object file into a library that Pyodide loads as it would any other.

The format is in https://github.com/WebAssembly/tool-conventions/blob/main/DynamicLinking.md.
"""

from collections.abc import Iterator
from io import BytesIO

CUSTOM, IMPORTS, DATA, DATA_COUNT = 0, 2, 11, 12  # section ids
GLOBAL = 3  # a kind of import, after function, table and memory
GLOBAL_GET, END = b"\x23", b"\x0b"  # instructions
ALIGNMENT = 4  # of the constants, as a power of two


def link_library(code: bytes) -> bytes:
    """Convert the object file `code` to a shared library: add `dylink.0` and relocate the data segment."""
    sections = list(_read_sections(code))
    if any(kind == CUSTOM and body.startswith(_encode_vector(b"reloc.DATA")) for kind, body in sections):
        raise ValueError("A kernel's constants must hold no addresses.")
    retained = {kind: body for kind, body in sections if kind not in (CUSTOM, DATA_COUNT)}
    constants = _merge_segments(retained.pop(DATA, b"\0"))
    globals_ = list(_read_global_imports(retained[IMPORTS]))
    old_name, new_name = _encode_vector(b"__linear_memory"), _encode_vector(b"memory")
    retained[IMPORTS] = retained[IMPORTS].replace(old_name, new_name)
    if constants:
        address = GLOBAL_GET + _encode_leb128(globals_.index(b"__memory_base")) + END
        retained[DATA] = b"\1\0" + address + _encode_vector(constants)  # one segment, for memory 0
    memory_info = _encode_leb128(len(constants)) + _encode_leb128(ALIGNMENT) + b"\0\0"  # no table entries
    library = {CUSTOM: _encode_vector(b"dylink.0") + b"\1" + _encode_vector(memory_info), **retained}
    return code[:8] + b"".join(bytes([kind]) + _encode_vector(body) for kind, body in library.items())


def _read_sections(code: bytes) -> Iterator[tuple[int, bytes]]:
    stream = BytesIO(code[8:])  # after the magic number and the version
    while kind := stream.read(1):
        yield kind[0], _read_vector(stream)


def _merge_segments(section: bytes) -> bytes:
    """Concatenate the data segments of `section`, each at its offset."""
    stream, joined = BytesIO(section), b""
    for _ in range(_read_leb128(stream)):
        stream.read(2)  # memory 0, i32.const
        offset = _read_leb128(stream)
        stream.read(1)  # end
        joined = joined.ljust(offset, b"\0") + _read_vector(stream)
    return joined


def _read_global_imports(section: bytes) -> Iterator[bytes]:
    stream = BytesIO(section)
    for _ in range(_read_leb128(stream)):
        _module, name, kind = _read_vector(stream), _read_vector(stream), _read_leb128(stream)
        for _ in range((1, 3, 2, 2)[kind]):  # the numbers that give its type
            _read_leb128(stream)
        if kind == GLOBAL:
            yield name


def _encode_leb128(value: int) -> bytes:
    """LEB128: seven bits to a byte, lowest first, with the top bit set in all but the last."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encode_leb128(value >> 7)


def _read_leb128(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | _read_leb128(stream) << 7


def _encode_vector(data: bytes) -> bytes:
    return _encode_leb128(len(data)) + data


def _read_vector(stream: BytesIO) -> bytes:
    return stream.read(_read_leb128(stream))

"""For gdb: prints the layout of C types, from a library's debugging information."""

from collections.abc import Iterator

import gdb


def members(kind: gdb.Type, path: str, offset: int) -> Iterator[str]:
    """Yields a line for each scalar, array and enumerator, however deeply it is nested."""
    kind = kind.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in kind.fields():
            name = f"{path}.{field.name}" if field.name else path
            yield from members(field.type, name, offset + field.bitpos // 8)
        return
    yield f"member {path} {offset}+{kind.sizeof}"
    if kind.code == gdb.TYPE_CODE_ARRAY:
        yield from members(kind.target(), f"{path}[]", offset)
    elif kind.code == gdb.TYPE_CODE_ENUM:
        for field in kind.fields():
            yield f"enumerator {field.name} {field.enumval}"


def layout(name: str) -> None:
    """Prints the size and the members of the type that a typedef names."""
    kind = gdb.lookup_type(name)
    print(f"member all 0+{kind.sizeof}")
    print("\n".join(members(kind, "", 0)))

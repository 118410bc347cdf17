"""Changes for the gates' tests, without git."""

from gates.change import FILE_MODE, Entry, FileChange


def file(path, added=("a line",), removed=(), *, was=None, new=False, deleted=False, **more):
    return FileChange(
        None if new else Entry(was or path, FILE_MODE, "1" * 40),
        None if deleted else Entry(path, FILE_MODE, "2" * 40),
        tuple(enumerate(() if deleted else added, 1)),
        tuple(removed),
        **more,
    )

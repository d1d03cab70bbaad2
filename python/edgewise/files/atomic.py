"""Replacing a file so that, whatever happens, it is either the old one or the whole new one."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from edgewise.errors import DGLError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of ``path``, or of its link's target, if all goes well."""
    target = Path(os.path.realpath(path))
    old = _replaceable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = f".edgewise-{secrets.token_hex(8)}.tmp"
    folder = os.open(target.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        descriptor, has_name = _create(target.with_name(temporary), 0o600 if old else 0o666)
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            if old:
                with contextlib.suppress(OSError):  # Not every user and file system may do this.
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                    os.fchown(descriptor, -1, old.st_gid)
                    os.fchown(descriptor, old.st_uid, -1)
            os.fsync(descriptor)
            if not has_name:
                os.link(f"/proc/self/fd/{descriptor}", temporary, dst_dir_fd=folder)
        os.replace(temporary, target.name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=folder)
        os.close(folder)


def _replaceable(target: Path) -> os.stat_result | None:
    """The old file's status. A rename would also replace a device, or a file that is read-only."""
    try:
        old = target.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(old.st_mode):
        raise DGLError(f"{target} is not a regular file, so it is not replaced")
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    return old


def _create(path: Path, mode: int) -> tuple[int, bool]:
    """A file without a name, which vanishes if the process is killed, or else ``path``."""
    try:
        return os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode), False
    except OSError:  # Some file systems, such as NFS, have no such files.
        return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), True

"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose contents take the place of `path` only if the block ends without error."""
    if path.exists() and not path.is_file():
        # A device or a pipe cannot be replaced, and has no contents to lose.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()  # A link should go on pointing at the new contents.
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        try:
            stream = draft.open("xb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

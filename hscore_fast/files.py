"""Writing files without ever losing one."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hscore_fast.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` once it is whole and on disk, and not before."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if Path(path).exists() and not Path(path).is_file():
        # Renaming onto a pipe or a device such as /dev/null would destroy it.
        with Path(path).open("wb") as file:
            yield file
        return
    destination = Path(path).resolve()
    if not destination.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    draft = destination.with_name(f".hscore-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def check_output(output: PathLike | None, inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, an output that is an input under any name or that has no folder."""
    if output is None:
        return
    if not Path(output).resolve().parent.is_dir():
        raise InputError(f"Cannot write {output}: its folder does not exist. Create it first.")
    for source in inputs:
        if Path(output).exists() and Path(source).exists() and Path(output).samefile(source):
            raise InputError(f"Writing {output} would overwrite the input {source}. Choose another name.")


def picture_format(path: PathLike) -> str:
    kind = Path(path).suffix.lstrip(".").lower() or "png"
    if kind not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise InputError(f"Cannot draw a .{kind} file. End the name in .png, .svg, .pdf or .jpg.")
    return kind


def check_picture(output: PathLike | None, inputs: Iterable[PathLike]) -> None:
    check_output(output, inputs)
    if output is not None:
        picture_format(output)

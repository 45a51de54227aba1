"""Save and load models as JSON. Loading builds plain data and runs nothing from the file."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from firmline._files.atomic import replacing
from firmline._files.model_format import FORMAT_VERSION, Model, describe, rebuild

_FORMAT_NAME = "firmline model"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted firmline classifier to a JSON file, whole or not at all.

    Parameters
    ----------
    model : classifier
        Any of firmline's classifiers.
    path : str or path
        An existing file is replaced.
    """
    document = model_document(model)
    with replacing(Path(path)) as stream:
        stream.write(document)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a classifier that `save` or ``firmline fit`` wrote. It predicts exactly as it did.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer firmline.
    """
    try:
        return parse_model(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)} {error}") from None


def model_document(model: Any) -> bytes:
    content = msgspec.to_builtins(describe(model), enc_hook=lambda array: array.tolist())
    document = {
        "format": _FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "checksum": checksum(content),
        "model": content,
    }
    return msgspec.json.encode(document) + b"\n"


def parse_model(data: bytes) -> Any:
    """The message of any error reads on from the file's name."""
    try:
        document = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, ValueError, RecursionError):
        if _FORMAT_NAME.encode() in data[:100]:
            raise ValueError("is damaged or cut short: it is not valid JSON.") from None
        raise ValueError("is not a firmline model file.") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT_NAME:
        raise ValueError("is not a firmline model file.")
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise ValueError("is damaged: it has no valid format version.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"has format version {version}, which is newer than this firmline reads "
            f"({FORMAT_VERSION}), so upgrade firmline."
        )
    try:
        model = rebuild(msgspec.convert(document.get("model"), Model, dec_hook=_as_array))
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"is damaged: {str(error).rstrip('.')[:200]}.") from None
    if document.get("checksum") != checksum(document["model"]):
        raise ValueError("is damaged: its contents have changed since it was saved.")
    return model


def checksum(content: Any) -> str:
    """Of the values alone, so that re-indenting a file or sorting its keys does no harm."""
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()


def _as_array(_: type, values: Any) -> np.ndarray:
    array = np.array(values)
    if array.ndim == 0 or array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise ValueError("expected an array of finite numbers")
    return array

"""Export a model to ONNX."""

from typing import TYPE_CHECKING, Any

from sklearn.utils.validation import check_is_fitted

from firmline._estimators.base import ScoreClassifier
from firmline._extras import require_extra

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> "ModelProto":
    """A fitted firmline classifier as an ONNX model, with its scaling and categories inside.

    The outputs are ``label`` and ``probabilities``. If every column of training was a number,
    the one input is ``X``: doubles of shape (rows, columns). Otherwise each column that the
    model uses is an input of its own name and shape (rows, 1): doubles for a number, and
    strings for a category. For `FirmClassifier`, NaN and the empty string are gaps.

    Raises
    ------
    ValueError
        If the model uses a column of dates or free text, which ONNX cannot read as firmline does.
    """
    require_extra("onnx", "Export to ONNX")
    from firmline._files.onnx_model import onnx_model

    if not isinstance(model, ScoreClassifier):
        raise TypeError(
            f"Only firmline's own classifiers can be exported; got {type(model).__name__}."
        )
    check_is_fitted(model)
    return onnx_model(model)

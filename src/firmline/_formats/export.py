"""Export a model to ONNX."""

from typing import TYPE_CHECKING, Any

from firmline._base.extras import require_extra
from firmline._estimators.base import ScoreClassifier, decision_of, model_of
from firmline._formats.saved_model import foreign_model_error

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> "ModelProto":
    """A fitted firmline classifier as an ONNX model, with its scaling and categories inside.

    The outputs are ``label`` and ``probabilities``. A linear model has one input, ``X``: doubles
    of shape (rows, columns). So has a `FirmClassifier` whose ``column_types_`` are all "number" or
    "constant", or that was fitted on an array with no categories. Otherwise each column that the
    model uses is an input of its own name and shape (rows, 1): doubles for a number, and strings
    for a category. For `FirmClassifier`, NaN and the empty string are gaps.

    Raises
    ------
    ValueError
        If the model uses a column of dates or free text, which ONNX cannot read as firmline does.
    """
    require_extra("onnx", "Export to ONNX")
    from firmline._formats.onnx_model import onnx_model

    if not isinstance(model, ScoreClassifier):
        raise foreign_model_error(model, "exported")
    return onnx_model(type(model).__name__, model_of(model), decision_of(model))

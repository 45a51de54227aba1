"""`firmline export`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from firmline._base.atomic import replacing
from firmline._base.errors import errors_in
from firmline._base.wording import listed, quoted
from firmline._cli.console import say_fields
from firmline._cli.inputs import require_writable
from firmline._formats.export import to_onnx
from firmline._formats.model_file import load

if TYPE_CHECKING:
    from onnx import ValueInfoProto


def run_export(model_path: Path, output: Path) -> None:
    require_writable(output, model_path)
    model = load(model_path)
    with errors_in(str(model_path)):
        exported = to_onnx(model)
    with replacing(output) as stream:
        stream.write(exported.SerializeToString())
    if output.is_file():  # Otherwise the model itself may be on standard output.
        graph = exported.graph
        fields = [("Inputs", _described(graph.input)), ("Outputs", _described(graph.output))]
        say_fields([*fields, ("Model", str(output))])


def _described(values: Iterable["ValueInfoProto"]) -> str:
    from onnx import TensorProto

    types = ((v.name, TensorProto.DataType.Name(v.type.tensor_type.elem_type)) for v in values)
    return listed((f"{quoted(name)} ({kind.lower()})" for name, kind in types), 30, quote=False)

"""`firmline export`."""

from pathlib import Path

from firmline._cli.console import say_fields
from firmline._cli.inputs import errors_in, require_writable
from firmline._files.atomic import replacing
from firmline._files.export import to_onnx
from firmline._files.model_file import load
from firmline._wording import listed


def run_export(model_path: Path, output: Path) -> None:
    require_writable(output, model_path)
    model = load(model_path)
    with errors_in(str(model_path)):
        exported = to_onnx(model)
    with replacing(output) as stream:
        stream.write(exported.SerializeToString())
    if output.is_file():  # Otherwise the model itself may be on standard output.
        graph = exported.graph
        say_fields(
            [
                ("Inputs", listed((value.name for value in graph.input), 30)),
                ("Outputs", listed(value.name for value in graph.output)),
                ("Model", str(output)),
            ]
        )

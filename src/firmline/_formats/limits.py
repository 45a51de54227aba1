"""What an export cannot hold, and what leaving it out would cost."""

from collections.abc import Iterator

from firmline._base.errors import InputError
from firmline._base.wording import listed, percent, quoted
from firmline._terms.joint import Joint
from firmline._terms.landmarks import Landmarks
from firmline._terms.model import Model, TableModel
from firmline._terms.network import Network
from firmline._terms.trees import Trees

_NOUNS: dict[type, str] = {Trees: "trees", Network: "a network", Landmarks: "landmarks"}


def obstacles(model: Model, form: str, *, holds_interactions: bool) -> str:
    """Empty if there are none. `form` starts each sentence."""
    return (
        " ".join(_obstacles(model, form, holds_interactions))
        if isinstance(model, TableModel)
        else ""
    )


def require_holds(model: Model, form: str, *, holds_interactions: bool) -> None:
    if text := obstacles(model, form, holds_interactions=holds_interactions):
        raise InputError(text)


def _obstacles(model: TableModel, form: str, holds_interactions: bool) -> Iterator[str]:
    if texts := model.schema.of("text"):
        flags, losses = (
            " ".join(f"--drop {quoted(name, 200)}" for name in texts[:5]),
            model.account.text_losses,
        )
        yield (
            f"{form} cannot hold the ticked lists or free text in {listed(texts, 20)}. Fit again "
            f"with {flags}."
        )
        yield (
            "The fit's figures will show what that costs."
            if losses is None
            else f"{_cost(*losses)}."
        )
    joint = [term for term in model.formula.terms if isinstance(term, Joint)]
    if joint and not holds_interactions:
        nouns = dict.fromkeys(_NOUNS[type(each)] for term in joint for each in term.functions)
        yield (
            f"{form} cannot hold {listed(nouns, quote=False)}, through which this model's columns "
            "interact. Fit again with --no-interactions."
        )
        if gain := model.account.gain:
            errors = f"{percent(gain.error)} to {percent(gain.curves_error)}"
            yield f"{_cost(gain.curves_log_loss, gain.log_loss)}, and the error from {errors}."


def _cost(without: float, loss: float) -> str:
    return f"That would take the held-out log loss from {loss:.3f} to {without:.3f}"

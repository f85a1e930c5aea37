"""From a command's options to a plan."""

from dataclasses import asdict, replace
from typing import Any

from pickline.errors import PicklineError
from pickline.vision.card import KINDS
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.build import class_of
from pickline_train.request import NetworkChoice, TrainingOptions
from pickline_train.training.plan import Plan
from pickline_train.training.tasks import TRAINING_TASKS
from pickline_train.weights import read_header, weights_file


def plan_from(network: NetworkChoice, options: TrainingOptions) -> Plan:
    """With `init`, the network is that model's."""
    if options.init is None:
        return plan_for(TRAINING_TASKS[network.task].new_architecture(network.name, _changes(network)), options)
    init = weights_file(options.init).resolve()
    source, card = read_header(init)
    architecture = _continued(source, network)
    return plan_for(architecture, TRAINING_TASKS[source.task].inherited(replace(options, init=init), card))


def plan_for(architecture: Architecture, options: TrainingOptions) -> Plan:
    options = TRAINING_TASKS[architecture.task].fitted(options, architecture)
    return Plan(architecture=architecture, **_given(asdict(options)))


def _continued(source: Architecture, network: NetworkChoice) -> Architecture:
    """The architecture of a run that starts from the source's weights."""
    architecture = source.model_copy(update={"task": network.task})
    if not _can_start_from(source, architecture):
        raise PicklineError(
            f"The training of {KINDS[network.task]} cannot start from {source}. Give another model to start from."
        )
    differing = [name for name, value in _changes(network).items() if value != getattr(source, name)]
    if network.name:
        differing.append("network")
    if differing:
        raise PicklineError(f"--{differing[0]} cannot change a trained {source}. Leave it out.")
    return architecture


def _can_start_from(source: Architecture, architecture: Architecture) -> bool:
    network = class_of(architecture)
    if source == architecture:
        return bool(network.fine_tunable)
    return source.task == "detect" and network is not None and network.can_grow_from_detector


def _changes(network: NetworkChoice) -> dict[str, Any]:
    """The fields of an architecture that the user has set."""
    return _given({"width": network.width, "activation": network.activation, "side": network.side})


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}

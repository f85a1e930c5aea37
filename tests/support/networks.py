import torch

from pickline_train.networks.build import build


def untrained(architecture):
    """With batch statistics that let the picture through to the output."""
    torch.manual_seed(0)
    network = build(architecture, 3)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
                module.bias.normal_(0, 0.3)
        for layer in network.classifiers:
            layer.bias.zero_()
        network.train()(torch.rand(4, 3, 128, 128))
    return network.eval()


def a_batch(side=128):
    """Two noisy pictures, with a bright square in the first, and its labels for every task."""
    images = torch.rand(2, 3, side, side) / 2
    masks = torch.zeros(2, side, side, dtype=torch.uint8)
    masks[0, side // 4 : -side // 4, side // 4 : -side // 4] = 1
    boxes = {"batch_idx": torch.zeros(1), "cls": torch.zeros(1, 1), "bboxes": torch.tensor([[0.5, 0.5, 0.5, 0.5]])}
    return {"img": images + masks[:, None] / 2, "masks": masks, "classes": masks, **boxes}


def losses_over(steps, network, batch, optimiser):
    """The parts of the loss at each step of training on one batch."""
    history = []
    for _ in range(steps):
        optimiser.zero_grad()
        loss, parts = network.train()(batch)
        loss.sum().backward()
        optimiser.step()
        history.append({name: part.item() for name, part in parts.items()})
    return history

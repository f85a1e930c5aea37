import torch

from pickline_train.weights import build


def lively(architecture):
    """Untrained, but with batch statistics that let the picture through to the output."""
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


def a_batch():
    boxes = {"batch_idx": torch.zeros(1), "cls": torch.zeros(1, 1), "bboxes": torch.tensor([[0.5, 0.5, 0.6, 0.6]])}
    return {"img": torch.rand(2, 3, 128, 128), **boxes}

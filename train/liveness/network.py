"""The liveness network: a wide view in, the log odds that its face is live out."""

from torch import nn

from pyraface.train.layers import conv, stage


class LivenessNet(nn.Sequential):
    def __init__(self) -> None:
        top = nn.Sequential(nn.Conv2d(64, 64, 4, bias=False), nn.BatchNorm2d(64), nn.ReLU())
        stages = stage(3, 16, 0), stage(16, 32, 1), stage(32, 48, 1), stage(48, 64, 0)
        super().__init__(*stages, conv(64, 64), top, nn.Conv2d(64, 1, 1))

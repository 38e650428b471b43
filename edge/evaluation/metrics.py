"""Accuracy measures. Training, export and `eval` all use these, so that their figures mean the same."""

from typing import NamedTuple

import numpy as np

from pyraface.edge.vectors import unit


def templates(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The direction of each label's mean vector, in the order of the labels."""
    sums = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, labels, unit(vectors))
    return unit(sums)


def nearest(enrolled: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """The index of the template that each probe is nearest to."""
    return (probes @ enrolled.T).argmax(1)


def error_rate(predicted: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(predicted != labels))


class Roc(NamedTuple):
    thresholds: np.ndarray  # falling; a pair is accepted at or above one
    false_accepts: np.ndarray
    true_accepts: np.ndarray

    def true_accepts_at(self, rate: float) -> float:
        return float(self.true_accepts[self.false_accepts <= rate].max(initial=0.0))


def roc(scores: np.ndarray, same: np.ndarray) -> Roc:
    order = np.argsort(-scores)
    scores, same = scores[order], same[order]
    last = np.append(scores[1:] != scores[:-1], True)  # tied scores are accepted together
    false, true = np.cumsum(~same) / max((~same).sum(), 1), np.cumsum(same) / max(same.sum(), 1)
    return Roc(scores[last], false[last], true[last])


def fold_accuracy(scores: np.ndarray, same: np.ndarray, folds: int = 10) -> tuple[float, float]:
    """LFW's protocol: score each fold at the best threshold of the others. Returns the mean and its standard error."""
    fold = np.arange(len(scores)) * folds // len(scores)
    accuracies = []
    for held in range(folds):
        rest = fold != held
        curve, share = roc(scores[rest], same[rest]), same[rest].mean()
        best = int(np.argmax(curve.true_accepts * share - curve.false_accepts * (1 - share)))
        threshold = curve.thresholds[best : best + 2].mean()
        accuracies.append(np.mean((scores[~rest] >= threshold) == same[~rest]))
    return float(np.mean(accuracies)), float(np.std(accuracies, ddof=1) / np.sqrt(folds))

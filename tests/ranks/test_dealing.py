import os

import numpy as np
import pytest

from amr.ranks.gpus import choose_gpu
from amr.sharing.balance import SLACK, along_curve, even_owners, steady_owners


def test_the_curve_fills_each_quarter_before_the_next():
    index = np.indices((4, 4)).reshape(2, -1).T
    assert index[along_curve(index)][:8].tolist() == [[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [3, 0], [2, 1], [3, 1]]


def test_a_few_new_families_move_no_others():
    former = np.insert(even_owners(400, 4), [0, 150, 400], -1)
    owners = steady_owners(former, 4)
    assert (owners == former)[former >= 0].all()
    assert owners[former < 0].tolist() == [0, 1, 3]


@pytest.mark.parametrize("ranks", [2, 3, 16])
def test_a_level_that_grows_in_one_corner_stays_balanced(ranks):
    owners, random = even_owners(1, ranks), np.random.default_rng(ranks)
    for _ in range(300):
        owners = np.insert(owners, random.integers(len(owners) // 10 + 1, size=5), -1)
        owners = steady_owners(np.delete(owners, random.integers(len(owners))), ranks)
        mean = len(owners) / ranks
        assert (np.diff(owners) >= 0).all()
        assert abs(np.bincount(owners, minlength=ranks) - mean).max() < max(SLACK * mean, 1)


@pytest.mark.parametrize(
    ("visible", "place", "chosen"), [("0,1,2,3", 2, "2"), ("4,7", 3, "7"), ("5", 1, "5"), ("", 1, "")]
)
def test_ranks_take_a_nodes_gpus_in_turn(monkeypatch, visible, place, chosen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    for _ in range(2):
        choose_gpu(place)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == chosen

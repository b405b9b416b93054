"""DiffusionDriveV2 against worked values, and on a road with one obstacle."""

import copy
from dataclasses import replace

import pytest
import torch

from mrogwm_core.diffusion import objectives, stages
from mrogwm_core.diffusion.chain import SIGNALS, ddim_mean, denoise, every_intent, perturbed
from mrogwm_core.diffusion.measures import diversity, measure
from mrogwm_core.diffusion.networks import Generator, Size
from mrogwm_core.diffusion.problem import Context, Problem, Verdicts
from mrogwm_core.diffusion.proposer import Proposer
from mrogwm_core.diffusion.stages import Schedule
from mrogwm_core.diffusion.training import Course
from mrogwm_core.errors import InputError

SIZE = Size(4, 2, 2, 2, 1, anchors=2, width=32, kept=3, fine_layers=1)
AHEAD, BULGE = torch.tensor([0.2, 0.4, 0.6, 0.8]), torch.tensor([0.6, 1.0, 1.0, 0.6])


def road(scenes, seed):
    """The expert takes the shorter way round, so imitation never sees the longer one."""
    torch.manual_seed(seed)
    centres = 0.4 * torch.rand(scenes, 1) - 0.2
    obstacles = torch.cat([centres, torch.full_like(centres, 0.25)], dim=1)  # y and half width
    passes = centres - 0.3 * centres.sign()
    expert = torch.stack([AHEAD.expand(scenes, 4), passes * BULGE], dim=2)

    def judge(rows, paths):
        ys = paths[:, :, 1:3, 1]
        gaps = ys - centres[rows, None]
        passed = (gaps > 0.25).all(dim=2) | (gaps < -0.25).all(dim=2)
        return Verdicts((1 - ys.abs().mean(dim=2)).clamp(0, 1), ~passed)

    context = Context(
        torch.zeros(scenes, 2), 5 * obstacles, 5 * obstacles[:, None], torch.zeros(scenes, 1, 2, 2)
    )
    return Problem(context, expert, judge)


def test_reinforcement_keeps_both_ways_round_and_removes_collisions():
    held_out, taught = road(200, 2), road(500, 1)
    generator = Generator(SIZE)
    stages.imitate(generator, taught, Schedule(150, 32, 5e-3))
    imitated = copy.deepcopy(generator)
    how = stages.Reinforcement(exploration=0.15, imitation_weight=0.03)
    stages.reinforce(generator, taught, Schedule(400, 32, 5e-3), how)
    before, after = measure(imitated, held_out), measure(generator, held_out)
    assert before["collision_rate"] > 0.15
    assert after["collision_rate"] < 0.03
    paths = denoise(generator, held_out.context, every_intent(generator, 200, 1)).paths
    assert (paths[:, 0, 1, 1] * paths[:, 1, 1, 1] < 0).all()


def test_a_course_teaches_the_selector_and_resumes(tmp_path):
    held_out, taught = road(100, 2), road(100, 1)
    course = Course(SIZE, Schedule(60, 32, 5e-3), Schedule(20, 8, 1e-3), Schedule(200, 16, 5e-3))
    first = course.run(taught, held_out, tmp_path)
    paths = first(held_out.context, 2, seed=0)
    rewards = held_out.judge(torch.arange(100), paths).rewards
    assert rewards[:, 0].mean() > rewards[:, -1].mean() + 0.15
    next(tmp_path.glob("selection*")).unlink()
    assert torch.equal(course.run(taught, held_out, tmp_path)(held_out.context, 2, seed=0), paths)
    replace(course, size=replace(SIZE, fine_layers=0)).run(taught, held_out, tmp_path)
    assert len(list(tmp_path.iterdir())) == 4  # the ablation shares the generator's two stages


def test_advantages_against_worked_values():
    progress = torch.tensor([[0.1, 0.2, 0.3, 0.9, 0.6, 0.9]])
    verdicts = Verdicts(progress, torch.tensor([[False] * 5 + [True]]))
    # The second group's rewards are 0.9, 0.6 and 0: mean 0.5, deviation √0.21.
    plain = [-1, 0, 1, 0.873, 0.218, -1.091]
    assert objectives.advantages(verdicts, 3, False)[0].tolist() == pytest.approx(plain, abs=2e-3)
    truncated = [0, 0, 1, 0.873, 0.218, -1]
    assert objectives.advantages(verdicts, 3, True)[0].tolist() == pytest.approx(
        truncated, abs=2e-3
    )
    assert objectives.advantages(verdicts, 6, True)[0, 2] == 0  # the first intent's best loses out


def test_losses_against_worked_values():
    predicted, true = torch.tensor([[0.0, 0.02, -0.1]]), torch.tensor([[0.1, 0.5, 0.5]])
    # The second leads the first by 0.03 too little, the third by 0.15, and their tie is left out.
    assert objectives.rank_loss(predicted, true).item() == pytest.approx(0.09)
    log_densities = torch.tensor([-1.0, -2.0]).view(2, 1, 1)
    loss = objectives.policy_loss(log_densities, torch.tensor([[3.0]]))
    assert loss.item() == pytest.approx(3 * (0.8 * 1 + 2) / 2)


def test_diversity_of_two_paths():
    paths = torch.tensor([[[[4.0, 3.0], [5.0, 0.0]], [[4.0, -3.0], [3.0, 0.0]]]])
    assert diversity(paths).item() == pytest.approx((1 + 2 / 4) / 2)


def test_a_step_keeps_the_noise_that_the_forward_process_would_have_added():
    clean, noise = torch.tensor(0.2, dtype=float), 1.3
    eighth, fourth = (SIGNALS[t] ** 0.5 * clean + (1 - SIGNALS[t]) ** 0.5 * noise for t in (8, 4))
    assert SIGNALS[8] == pytest.approx(0.9991, abs=1e-4)
    assert ddim_mean(eighth, clean, 8, 4).item() == pytest.approx(fourth.item())
    assert ddim_mean(fourth, clean, 4, 0) == clean


def test_multiplicative_noise_stretches_a_whole_path_alike():
    torch.manual_seed(0)
    paths = 0.1 + torch.rand(1, 2000, 4, 2)
    ratios = (perturbed(paths, Context(-torch.ones(1, 2), *[None] * 3), 0.04) + 1) / (paths + 1)
    assert ratios.std(dim=2).max() < 1e-6
    assert ratios.std().item() == pytest.approx(0.04, rel=0.05)


def test_damaged_weights_are_refused(tmp_path):
    proposer, file = Proposer(SIZE), tmp_path / "p.safetensors"
    proposer.generator.anchors[0, 0, 0] = torch.nan
    proposer.save(file)
    with pytest.raises(InputError, match="NaN"):
        Proposer.load(file)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        Proposer.load(file)

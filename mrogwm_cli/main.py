"""The `mrogwm` command. Commands import what they need when they run, so that help is instant."""

import sys
from collections.abc import Callable

import tyro

from mrogwm_cli import lab, learn, measure, scenes, simulate
from mrogwm_core.errors import InputError

_COMMANDS: dict[str, Callable[..., int | None]] = {
    "demo": simulate.demo,
    "ros up": simulate.ros_up,
    "view": simulate.view,
    "doctor": lab.doctor,
    "reconstruct": scenes.reconstruct,
    "export": scenes.export,
    "collect": learn.collect,
    "train decoders": learn.train_decoders,
    "train proposals": learn.train_proposals,
    "train": learn.train,
    "eval planning": measure.eval_planning,
    "eval prediction": measure.eval_prediction,
    "eval scene": measure.eval_scene,
    "eval tracking": measure.eval_tracking,
    "bench rollouts": measure.bench_rollouts,
    "bench scaling": measure.bench_scaling,
    "bench features": measure.bench_features,
    "bench graph": measure.bench_graph,
}


def main(args: list[str] | None = None) -> int:
    args = sys.argv[1:] if args is None else args
    for name, command in _COMMANDS.items():
        words = name.split()
        if args[: len(words)] == words:
            try:
                return tyro.cli(command, prog=f"mrogwm {name}", args=args[len(words) :]) or 0
            except (InputError, OSError) as error:
                print(f"mrogwm: {error}", file=sys.stderr)
                return 2
            except KeyboardInterrupt:
                return 130
    print("usage: mrogwm COMMAND [--help]\n")
    for name, command in _COMMANDS.items():
        print(f"  {name:17}{str(command.__doc__).splitlines()[0]}")
    return 0 if args[-1:] in ([], ["-h"], ["--help"]) else 2

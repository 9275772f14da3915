"""gridq solve: print a world's exact values and optimal policy."""

from argparse import ArgumentParser, Namespace

from gridq.commands.options import add_json, add_settings, add_world, get_settings
from gridq.commands.tables import format_grids, format_json, format_title
from qcore import load_world, solve
from qcore.best import measuring_best
from qcore.formatting import format_significant
from qcore.job import finish
from qcore.settings import WORLD_SETTINGS, override_world


def add_arguments(parser: ArgumentParser) -> None:
    add_world(parser)
    add_settings(parser, "gamma", *WORLD_SETTINGS)
    help_text = "solve for the best policy that moves at random this often, which is what SARSA learns"
    parser.add_argument("--epsilon", type=float, default=0.0, metavar="X", help=help_text)
    add_json(parser)


def run_command(arguments: Namespace) -> None:
    world, _ = override_world(load_world(arguments.world), get_settings(arguments))
    solution = solve(world, arguments.gamma, arguments.epsilon)
    if arguments.json:
        names = "values", "q", "gamma", "explanation"
        print(format_json(**{name: getattr(solution, name) for name in names}))
        return

    policy = f"the best ε-soft policy for ε {solution.epsilon}" if solution.epsilon else "the optimal policy"
    print(f"{format_title(world, arguments.world)}: {policy}, γ {solution.gamma}\n")
    print(format_grids(world, solution.values, solution.best))
    start_count = len(solution.model.starts)
    prefix = "The start is worth" if start_count == 1 else f"On average, the {start_count:,} starts are worth"
    print(f"\n{prefix} {format_significant(solution.start_value, 6)}.")
    length, mean_return, reward_rate = finish(measuring_best(solution))
    if length is not None and mean_return is not None:
        steps = f"{format_significant(length, 4)} step{'s' * (length != 1)}"
        reward = format_significant(mean_return, 4)
        print(f"On average, an episode takes {steps} and earns {reward}, undiscounted.")
    elif reward_rate is not None:
        print(f"In the long run it earns {format_significant(reward_rate, 4)} a step.")
    if solution.explanation:
        print(solution.explanation)

import re
from pathlib import Path

import pytest
from runs import snapshot_run

import qcore
from gridq.settings import RunSettings
from gridq.ui.layout import render_layout
from qcore import algorithms
from qcore.algorithms import ALGORITHMS, GROUPS
from qcore.kernels import jit

DOCS = Path(__file__).parents[3] / "docs/how-to/add-algorithm.md"
SPEC = ALGORITHMS["q-learning"]._replace(name="copy-of-q", group="Copies")


@pytest.fixture(autouse=True)
def restore_registry():
    names, group_count = set(ALGORITHMS), len(GROUPS)
    yield
    for name in ALGORITHMS.keys() - names:
        del ALGORITHMS[name]
    del GROUPS[group_count:]


def run_example():
    source = re.search(r"```python\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)[1]
    exec(source, {"__name__": "example"})


def test_the_documented_example_applies_both_rates(capsys):
    run_example()
    assert capsys.readouterr().out == "-0.05\n"
    run = qcore.Run(qcore.World(["SG"]), algorithm="hysteretic-q", alpha=0.5)
    assert run.step("right").new == 0.5


@pytest.mark.slow
def test_the_documented_example_compiles_to_the_same_bits():
    run_example()
    plain, compiled = (qcore.Run(qcore.load_world("cliff"), algorithm="hysteretic-q") for _ in range(2))
    plain.advance(steps=200)
    compiled.compile()
    assert compiled.learner.kernel.is_compiled == jit.AVAILABLE
    compiled.advance(steps=200)
    assert snapshot_run(compiled) == snapshot_run(plain)


def test_a_late_registration_reaches_groups_params_menus_and_custom_rules():
    settings = RunSettings()
    assert SPEC.name not in settings.param.algorithm.objects
    assert SPEC.name not in render_layout(whole_page=True)
    qcore.register_algorithm(SPEC)
    settings.algorithm = SPEC.name
    assert GROUPS[-1] == "Copies"
    assert settings.param.algorithm.objects[-1] == SPEC.name
    assert f'value="{SPEC.name}"' in render_layout(whole_page=True)
    run = qcore.Run(qcore.World(["SG"]), algorithm=SPEC.name, rule=lambda *arguments: 7.0)
    assert run.step().new == 7.0


@pytest.mark.parametrize("fields", [{"name": "sarsa"}, {"name": "My Rule"}, {"settings": ("beta",)}])
def test_an_invalid_spec_leaves_the_registry_unchanged(fields):
    before = dict(ALGORITHMS), list(GROUPS)
    with pytest.raises(qcore.InputError):
        qcore.register_algorithm(SPEC._replace(**fields))
    assert before == (algorithms.ALGORITHMS, algorithms.GROUPS)

"""A package that pip installs adds an algorithm with its own setting, beside three broken entry points."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

import qcore
from gridq.comparison.plan import replace_setting
from gridq.session.session import Session
from gridq.sharing.link import read_link, write_link
from gridq.sharing.scene import Scene
from gridq.ui.page import Page
from qcore import InputError, Run, algorithms, load_world, settings
from qcore.algorithms import plugins

pytestmark = pytest.mark.slow

CLIFF = load_world("cliff")
ENTRY_POINTS = """[gridq.algorithms]
hysteretic = gridq_hysteretic:SPEC
clashing = gridq_hysteretic:CLASHING_SPEC
wrong-type = gridq_hysteretic:ExtraSettings
raising = gridq_raising:SPEC
"""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory, info = tmp_path_factory.mktemp("plugin"), "gridq_hysteretic-1.0.dist-info"
    with ZipFile(wheel := directory / "gridq_hysteretic-1.0-py3-none-any.whl", "w") as archive:
        archive.write(Path(__file__).parent / "plugin" / "gridq_hysteretic.py", "gridq_hysteretic.py")
        archive.writestr("gridq_raising.py", "raise SystemExit('broken on import')")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: gridq-hysteretic\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", ENTRY_POINTS)
        archive.writestr(f"{info}/RECORD", "")
    command = "-m", "pip", "install", "--quiet", "--no-index", "--target", directory / "site", wheel
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return directory / "site"


@pytest.fixture
def uninstall(site_directory, monkeypatch):
    """Put the plugin on the path, and yield a function that removes it from the path and the registries."""
    registries = (
        algorithms.ALGORITHMS,
        settings.TYPES,
        settings.ABOUT,
        settings.DEFAULTS,
        settings._extended_classes,
    )
    originals = [dict(registry) for registry in registries]

    def reset_registries(keep_path=False):
        if not keep_path:
            monkeypatch.undo()
        for registry, original in zip(registries, originals, strict=True):
            registry.clear()
            registry.update(original)
        for function in plugins.list_plugins, algorithms.load_plugins:
            function.cache_clear()

    reset_registries()
    monkeypatch.syspath_prepend(site_directory)
    with pytest.warns(RuntimeWarning, match="skipped the plugin") as caught:
        Run(CLIFF, algorithm="hysteretic", hysteretic_ratio=1)
    assert len(caught) == 3 and "clashing" not in algorithms.ALGORITHMS
    yield reset_registries
    reset_registries()


def test_its_setting_is_compiled_logged_and_rewound(uninstall):
    run, reference = Run(CLIFF, algorithm="hysteretic", hysteretic_ratio=1), Run(CLIFF)
    run.compile()
    assert run.learner.kernel.is_compiled or not qcore.kernels.jit.AVAILABLE
    for each in run, reference:
        each.advance(steps=300)
    assert (run.q_by_state == reference.q_by_state).all()
    run.hysteretic_ratio = 0
    run.advance(steps=300)
    assert (run.q_by_state >= reference.q_by_state).all()
    assert [change[:3] for change in run.changes] == [(300, "hysteretic_ratio", 0)]
    run.rewind(100)
    assert run.hysteretic_ratio == 1 and pickle.loads(pickle.dumps(run.settings)) == run.settings
    with pytest.raises(InputError, match="from 0 to 1"):
        run.hysteretic_ratio = 2
    with pytest.raises(InputError, match="q-learning has no setting"):
        reference.hysteretic_ratio = 0.5
    reference.algorithm = "hysteretic"
    assert reference.hysteretic_ratio == 0.1
    assert replace_setting(run.settings, "slip", 0.1).hysteretic_ratio == 1


def test_it_is_in_the_picker_and_in_links_that_name_it_where_it_is_missing(uninstall):
    session = Session(CLIFF, algorithm="hysteretic", hysteretic_ratio=0.3)
    page = Page(session)
    assert "Hysteretic Q" in page.html and "Bad news" in json.dumps(page.render_frame())
    session.run.advance(steps=20)
    readable = write_link(Scene.from_run(session.run))
    uninstall(keep_path=True)
    with pytest.warns(RuntimeWarning):  # the link itself loads the plugins
        assert read_link(readable, CLIFF).scene.settings == session.run.settings
    session.update_settings(hysteretic_ratio=0.7)
    session.run.advance(steps=20)
    compressed = write_link(Scene.from_run(session.run))
    assert read_link(compressed, CLIFF).scene.get_final_config()[1].hysteretic_ratio == 0.7
    uninstall()
    for query in readable, compressed:
        assert "no algorithm 'hysteretic'" in read_link(query, CLIFF).errors[0]


def test_an_export_ships_only_the_working_plugin(uninstall):
    from gridq.export import bundle
    from qcore import precompile

    contents = bundle._collect_plugins()
    assert json.loads(contents.pop("qcore/algorithms/plugins.json")) == ["gridq_hysteretic:SPEC"]
    assert list(contents) == ["gridq_hysteretic.py"]
    assert [b"\0asm" in code for code in precompile.compile_plugins(wasm=True).values()] == [True] * 2


def test_commands_import_plugins_only_when_they_need_them(site_directory):
    def run_command(*arguments):
        command = [sys.executable, "-c", "import gridq.cli; raise SystemExit(gridq.cli.main())", *arguments]
        environment = os.environ | {"PYTHONPATH": str(site_directory)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    assert run_command("train", "cliff", "--episodes", "1").stderr == ""
    result = run_command(
        "train",
        "cliff",
        "--episodes",
        "1",
        "--algorithm",
        "hysteretic",
        "--hysteretic-ratio",
        "0.25",
    )
    assert "hysteretic_ratio 0.25" in result.stdout and "broken on import" in result.stderr

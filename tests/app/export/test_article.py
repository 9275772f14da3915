"""Scanning a built site for widgets, and what the plugins and `--insert` write into it."""

import re
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from sphinx.cmd.build import build_main

from gridq.cli import main
from gridq.commands import export
from gridq.export import article, bundle, folder

WIDGET = '<gridq-widget world="book"></gridq-widget>'


@pytest.fixture
def exports(monkeypatch):
    """Replace `write_folder`, and return the parsed links of each call."""
    calls = []

    def record_call(directory, world, settings, links, lesson=None):
        calls.append([dict(parse_qsl(link)) for link in links])

    monkeypatch.setattr(article, "write_folder", record_call)
    monkeypatch.setattr(export, "write_folder", record_call)
    return calls


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def export_site(directory, *options):
    return main(["export", str(directory / "my widget"), "--scan", str(directory), *options])


def build_mkdocs(directory, page, config="plugins: [gridq]"):
    write_files(directory, {"mkdocs.yml": f"site_name: Test\n{config}", "docs/week.md": page})
    build(load_config(str(directory / "mkdocs.yml")))
    return (directory / "site/week/index.html").read_text("utf-8")


def test_a_scan_prepares_each_widget_and_control_and_changes_no_file(tmp_path, exports):
    html = """<!-- <gridq-widget alpha=9> --><code>&lt;gridq-widget alpha=9></code>
        <gridq-widget world=book></gridq-widget>
        <GRIDQ-WIDGET id=b world=cliff versus="algorithm=sarsa"></GRIDQ-WIDGET>
        <p data-gridq-for=b><br><a data-gridq-set="seed=1"></a></p>
        <a data-gridq-set="world=aima&amp;seed=2"></a>"""
    write_files(tmp_path, {"a/b.html": html, "c.txt": "<gridq-widget alpha=9>"})
    assert export_site(tmp_path) == 0
    cliff, sarsa = {"world": "cliff"}, {"world": "cliff", "algorithm": "sarsa"}
    book_links = [{"world": "book"}, {"world": "aima", "seed": "2"}]
    assert exports == [[*book_links, cliff, sarsa, cliff | {"seed": "1"}, sarsa | {"seed": "1"}]]
    assert (tmp_path / "a/b.html").read_text() == html


@pytest.mark.parametrize(
    ("html", "cause"),
    [
        ('<gridq-widget alpha="9"></gridq-widget>', "alpha must be"),
        ('<gridq-widget epsilom="0"></gridq-widget>', "epsilom"),
        ('<gridq-widget world="book" />', "end tag"),
        (WIDGET + '<button data-gridq-set="gamma=2">', "gamma must be"),
    ],
)
def test_a_mistake_stops_the_export_and_names_its_file(tmp_path, exports, capsys, html, cause):
    write_files(tmp_path, {"good.html": WIDGET, "week/wrong.html": html})
    assert export_site(tmp_path, "--insert") == 2
    error = capsys.readouterr().err
    assert "wrong.html" in error and cause in error
    assert (exports, (tmp_path / "good.html").read_text()) == ([], WIDGET)


@pytest.mark.parametrize("arguments", ["out --scan missing", "out --insert", "out.html --scan ."])
def test_misplaced_options_are_refused(tmp_path, monkeypatch, exports, arguments):
    monkeypatch.chdir(tmp_path)
    assert main(["export", *arguments.split()]) == 2
    assert (exports, list(tmp_path.iterdir())) == ([], [])


def test_insertion_is_idempotent_and_keeps_every_other_byte(tmp_path, exports):
    hostile_name = '<gridq-widget world=\'name = "<b>&amp;quot;"\nmap = "S.G"\'></gridq-widget>'
    original = f"\r\n{hostile_name}\r<gridq-widget><img src=own.png></gridq-widget>".encode() + b"caf\xe9"
    write_files(tmp_path, {"week/1.html": original})
    assert export_site(tmp_path, "--insert") == 0
    inserted = (tmp_path / "week/1.html").read_bytes()
    assert inserted.count(b'src="../my%20widget/gridq.js"') == 2
    assert inserted.count(b'<svg viewBox="0 0 300 100"') == inserted.count(b"<svg") == 1
    assert b'aria-label="&lt;b&gt;&amp;quot;, 1' in inserted
    assert re.sub(rb"(?s)<!--gridq-->.*?<!--/gridq-->", b"", inserted) == original
    assert export_site(tmp_path, "--insert") == 0
    assert (tmp_path / "week/1.html").read_bytes() == inserted


def test_the_picture_shows_the_run_at_the_widgets_step(tmp_path, exports):
    write_files(tmp_path, {"a.html": '<gridq-widget world="S.G" step="2000" gamma="0.37"></gridq-widget>'})
    assert export_site(tmp_path, "--insert") == 0
    assert ".37</text>" in (tmp_path / "a.html").read_text()


@pytest.mark.slow
def test_mkdocs_keeps_attributes_and_names_the_source_of_a_mistake(tmp_path, exports, caplog):
    build_mkdocs(tmp_path, f"```html\n{WIDGET}\n```")
    assert exports == []
    build_mkdocs(
        tmp_path, '<gridq-widget world="S.G" algorithm="policy-evaluation" policy=">>."></gridq-widget>'
    )
    assert exports[0][0]["policy"] == ">>."
    with pytest.raises(Abort):
        build_mkdocs(tmp_path, '<gridq-widget alpha="9"></gridq-widget>')
    assert "week.md: " in caplog.text


@pytest.mark.slow
def test_sphinx_names_the_source_of_a_mistake(tmp_path, exports, capsys):
    files = {"conf.py": 'extensions = ["gridq.sphinx"]', "index.rst": ".. gridq-widget:: alpha=9"}
    write_files(tmp_path, files)
    assert build_main(["-q", str(tmp_path), str(tmp_path / "html")]) != 0
    assert "index.rst: " in capsys.readouterr().err
    assert build_main(["-q", "-b", "text", str(tmp_path), str(tmp_path / "text")]) == 0
    assert exports == []


@pytest.mark.slow
def test_the_mkdocs_hook_of_0_2_0_still_builds(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "build_runtime", lambda: ({}, b""))
    monkeypatch.setattr(folder, "BUILT_IN", [])
    hook = Path(__file__).parent / "released/widgets.py"
    html = build_mkdocs(tmp_path, "<!-- widget: world=book -->", f"hooks: ['{hook}']")
    assert '<iframe src="../widget/?view=embed&amp;world=book"' in html
    assert (tmp_path / "site/widget/index.html").exists()
    assert len(list(tmp_path.glob("site/widget/prepared-*.bin"))) == 2

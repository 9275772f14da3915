import csv
import inspect
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import solutions
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[3] / "docs" / "homework.ipynb"


def get_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def fill_solutions(*names):
    """The notebook with these functions filled in."""
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    for name in names:
        (cell,) = (cell for cell in get_code_cells(notebook) if cell.source.startswith(f"def {name}("))
        signature, body = inspect.getsource(getattr(solutions, name)).split("\n", 1)
        assert cell.source.startswith(signature)
        cell.source = re.sub("    raise NotImplementedError.*\n", body, cell.source)
    return notebook


@pytest.mark.slow
def test_the_docs_recipe_grades_a_directory_and_the_handout_scores_zero(tmp_path):
    recipe = re.search(
        r"```python\n(# test_grades.py.*?)```",
        (NOTEBOOK.parent / "how-to/homework.md").read_text("utf-8"),
        re.S,
    )
    (tmp_path / "test_grades.py").write_text(recipe[1], "utf-8")
    directory = tmp_path / "submissions"
    directory.mkdir()
    nbformat.write(fill_solutions(), directory / "handout.ipynb")
    nbformat.write(fill_solutions("my_rule", "my_td"), directory / "two.ipynb")
    (directory / "all.py").write_text(inspect.getsource(solutions), "utf-8")
    (directory / "broken.py").write_text("def my_rule(:", "utf-8")
    (directory / "quits.py").write_text("import sys\nsys.exit()", "utf-8")
    cells = [
        "%pip install gridq\nfrom google.colab import drive\nimport numpy as np",
        "END = 0",
        "my_td = lambda v, s, r, t, ends, a, g: v[s] + a * (r + g * np.where(ends, END, v[t]) - v[s])",
    ]
    nbformat.write(
        nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)]), directory / "colab.ipynb"
    )
    command = [sys.executable, "-m", "pytest", "test_grades.py", "-rp", "--tb=line"]
    output = subprocess.run(
        command, cwd=tmp_path, capture_output=True, encoding="utf-8", errors="replace"
    ).stdout
    assert set(re.findall(r"PASSED .*\[(.*)\]", output)) == {
        *("all.py-my_rule", "all.py-my_backup", "all.py-my_td", "two.ipynb-my_rule", "two.ipynb-my_td"),
        "colab.ipynb-my_td",
    }
    assert "12 failed, 6 passed" in output


def test_the_notebook_is_stored_without_outputs():
    cells = get_code_cells(nbformat.read(NOTEBOOK, as_version=4))
    assert cells
    assert not any(cell.outputs or cell.execution_count for cell in cells)


@pytest.mark.slow
def test_the_notebook_runs_and_shows_what_its_text_says(tmp_path):
    notebook = fill_solutions("my_rule", "my_backup", "my_td")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in get_code_cells(notebook) for output in cell.outputs]
    text = "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)

    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert text.count("The rule agrees with the reference") == 3
    assert "Planned value of the start: 0.4907\nExact value of the start: 0.4907" in text
    learned = re.search(r"Learned values: \[(.*)\]", text)[1].split()
    assert (
        all(abs(float(value) - cell / 6) < 0.07 for cell, value in enumerate(learned, 1))
        and len(learned) == 5
    )
    assert "Learned value of the start: -13.00" in text
    assert "Exact value of the start: -13.00" in text
    (widget,) = (cell for cell in get_code_cells(notebook) if "gridq.Widget" in cell.source)
    assert "text/html" in widget.outputs[-1].data
    for name, lines in {"episodes": 500, "q": 4 * 37, "q-learning": 3 * 200, "sarsa": 3 * 200}.items():
        assert len(list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))) == lines

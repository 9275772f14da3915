"""The reduced Bokeh bundle. The browser tests of exports and notebooks draw with it."""

import gzip
import re

from gridq.export.document import read_bokeh_script


def test_the_bundle_is_small_and_keeps_its_license():
    script = read_bokeh_script()
    assert len(gzip.compress(script.encode())) < 255_000
    assert "Copyright (c)" in script[:200]


def test_every_class_imported_through_an_index_is_kept():
    """An index of models may re-export an emptied module, whose class an importer would get as undefined."""
    script = read_bokeh_script()
    indices = "|".join(re.findall(r'"models/(?:\w+/)*index":(\d+)', script))
    class_names = {
        name
        for require, source in re.findall(r"(?ms)^function _\(([\w$]+),(.*?)\},$", script)
        for variable in re.findall(rf"([\w$]+)={re.escape(require)}\((?:{indices})\)", source)
        for name in re.findall(rf"(?<![\w$.]){re.escape(variable)}\.([A-Z]\w+)", source)
    }
    assert "Menu" in class_names
    assert [name for name in class_names if f"class {name} " not in script] == []

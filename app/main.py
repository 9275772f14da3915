"""What `panel serve app` runs for each visitor."""

import sys
from pathlib import Path

# Panel puts this folder first on the path, so gridq comes from this checkout. Its qcore must too.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gridq.server.document import TITLE, build_document

build_document().servable(title=TITLE)

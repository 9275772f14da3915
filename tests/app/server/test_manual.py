import re
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen

import pytest
from tab import start_server

from gridq.server.manual import load_pages

pytestmark = pytest.mark.slow


def test_the_served_manual_lists_every_page_and_has_no_broken_link():
    with start_server() as server:
        pending, responses = [f"{server.url}manual/index.md"], {}
        while pending:
            url, _, anchor = pending.pop().partition("#")
            if url not in responses:
                responses[url] = urlopen(url).read().decode(errors="replace")
                links = re.findall(r'<(?:a href|img src)="([^"]+)"', responses[url]) * url.endswith(".md")
                targets = (urljoin(url, link) for link in links)
                pending += [target for target in targets if target.startswith(f"{server.url}manual/")]
                assert "assets/gridq" not in " ".join(links)
            assert not anchor or url.endswith("/api.md") or f'id="{anchor}"' in responses[url], (url, anchor)
        assert {f"/manual/{path}" for path in load_pages()} <= {urlsplit(url).path for url in responses}

        for path in "missing.md", "%2e%2e/README.md", "%2e%2e/app/main.py":
            with pytest.raises(HTTPError, match=r"40[34]") as error:
                urlopen(f"{server.url}manual/{path}")
            error.value.close()

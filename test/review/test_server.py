import json
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlparse

import pytest

from bidcd.scenes.folder import SceneFolder


@pytest.fixture
def address(scenes):
    command = [sys.executable, "-m", "bidcd", "review", scenes.folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[0]
        server.terminate()


def test_only_its_own_page_is_answered(address, scenes):
    def ask(path, body=None, **headers):
        connection = HTTPConnection(urlparse(address).netloc)
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json", **headers})
        return connection.getresponse()

    (failed,) = (scene for scene in json.load(ask("/scenes"))["scenes"] if scene["name"] == "failed")
    curation = f"/scenes/{failed['key']}/curation"

    def status(path=f"{curation}?revision={failed['revision']}", body='{"decision": "accepted"}', **headers):
        return ask(path, body, **headers).status

    assert urlparse(address).hostname == "127.0.0.1"
    assert status(Origin="http://other.example") == status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status(Host="other.example") == status(body="[]") == 400
    assert status(body='{"decision": "maybe"}') == status(body='{"frames": {"99": false}}') == 409
    assert status("/scenes/0/curation") == status(f"{curation}?revision=other") == 409
    assert SceneFolder(scenes.failed).curation.decision is None
    assert status(Origin=address.rstrip("/")) == 200

    shared_link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [ask(path, **shared_link).status for path in ("/", "/scenes")] == [200, 403]

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Started in the background, pytest ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def test_data():
    if not os.environ.get("BIDCD_TEST_DATA"):
        pytest.skip("BIDCD_TEST_DATA does not name the folder of test recordings")
    return Path(os.environ["BIDCD_TEST_DATA"])


@pytest.fixture(scope="session")
def bidcd():
    """Run the command as a user would."""

    def run(*arguments, expect=0):
        result = subprocess.run([sys.executable, "-m", "bidcd", *map(str, arguments)], capture_output=True, text=True)
        assert result.returncode == expect, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run

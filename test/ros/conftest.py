"""Tests that talk over real DDS, each on loopback and in a domain that no other test holds."""

import contextlib
import importlib.util
import itertools
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from spinning import spinning

DOMAINS = range(72, 80)
_turns = itertools.count()


def pytest_ignore_collect(collection_path):
    return True if collection_path.name.startswith("test_") and not importlib.util.find_spec("rclpy") else None


def pytest_report_header():
    return None if importlib.util.find_spec("rclpy") else "test/ros is left out: there is no rclpy"


@pytest.fixture
def domain(monkeypatch, tmp_path):
    """The id of a free domain, set in the environment for this process and its children."""
    with socket.socket(socket.AF_UNIX) as claim:
        while True:
            number = DOMAINS[next(_turns) % len(DOMAINS)]
            try:
                claim.bind(f"\0bidcd-test-domain-{number}")
                break
            except OSError:
                time.sleep(0.1)
        monkeypatch.setenv("ROS_DOMAIN_ID", str(number))
        monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros-log"))
        monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
        yield number


@pytest.fixture
def probe(domain):
    """A node of the test's own in that domain, spun by a thread."""
    import rclpy

    context = rclpy.Context()
    context.init(args=[], domain_id=domain)
    node = rclpy.create_node("probe", context=context)
    with spinning(node):
        yield node
    context.shutdown()


class Process(subprocess.Popen):
    def __init__(self, command, log_path):
        self.log_path = log_path
        with log_path.open("w") as log:
            super().__init__(list(map(str, command)), stdout=log, stderr=log, start_new_session=True)

    @property
    def log(self):
        return self.log_path.read_text()

    def signal_all(self, number):
        """Signal its children too, as a terminal does."""
        os.killpg(self.pid, number)

    def interrupt(self):
        """Press Ctrl-C, and return the exit status."""
        self.signal_all(signal.SIGINT)
        return self.wait(60)


@pytest.fixture
def start(domain, tmp_path):
    """Start a command in the domain. Whatever still runs when the test ends is killed."""
    processes = []

    def start(*command):
        processes.append(Process(command, tmp_path / f"process-{len(processes)}.log"))
        return processes[-1]

    yield start
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            process.signal_all(signal.SIGKILL)
        process.wait()
        print(f"--- {' '.join(process.args)}\n{process.log}")


@pytest.fixture
def start_node(start):
    """`start_node("recorder", "-r", "a:=b", cell=path)`: ROS arguments, then parameters."""

    def start_node(name, *arguments, **parameters):
        settings = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
        return start(sys.executable, "-m", f"bidcd.ros.{name}", "--ros-args", *arguments, *settings)

    return start_node


@pytest.fixture(scope="session")
def wait_for():
    """Poll until the condition gives something true, and return that."""

    def wait_for(condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"still false after {timeout} s"
            time.sleep(0.02)
        return result

    return wait_for

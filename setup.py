"""Metadata lives here because colcon cannot build a package from a [project] table."""

from pathlib import Path

from setuptools import find_packages, setup

MODEL_FILES = ["weights/model*", "weights/*/model*", "graphs/*"]
NODES = ["completion", "controls", "fusion", "planner", "preview", "recorder", "sim_arm", "sim_cameras", "viewer"]


def files(folder: str, pattern: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob(pattern))


def requirements(path: str) -> list[str]:
    return [line for line in Path(path).read_text().splitlines() if not line.startswith("#")]


setup(
    name="bidcd",
    version="0.7.0",
    description="Correct depth on shiny industrial parts, for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.11",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["py.typed", "*.html", "page/*", "page/*/*", "*.json", "*.xml", "cells/*.yaml", *MODEL_FILES]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/bidcd"]),
        ("share/bidcd", ["package.xml"]),
        ("share/bidcd/config", files("config", "*.*")),
        ("share/bidcd/hook", files("resource", "*_path.*")),
        ("share/bidcd/launch", files("launch", "*.launch.py")),
    ],
    install_requires=[
        *requirements("requirements-serving.txt"),
        "apsw>=3.45",
        "assimp-py>=1.1",
        "embreex>=4.4.0.post1; platform_machine == 'x86_64'",  # elsewhere, bidcd's own BVH casts the rays
        "flask>=3.1",
        "jinja2>=3.1",
        "k3d>=3.2,<4",  # for the three.js that it carries
        "mcap>=1.2",
        "reportlab>=4",
        "scipy>=1.11",
        "zstandard>=0.22",
    ],
    extras_require={
        "cluster": ["distributed>=2024.8"],
        "train": ["onnx", "onnxscript", "safetensors", "tensorboard", "timm", "torch>=2.11"],
        "dev": [
            "build",
            "hypothesis",
            "import-linter",
            "mypy",
            "open3d-cpu>=0.20; platform_system == 'Linux' and platform_machine == 'x86_64'",
            "open3d>=0.20; platform_system != 'Linux' or platform_machine != 'x86_64'",
            "playwright",
            "psutil",
            "pypdfium2",
            "pytest",
            "pytest-xdist",
            "ruff",
        ],
    },
    entry_points={
        "console_scripts": ["bidcd = bidcd.cli:main", *(f"{node} = bidcd.ros.{node}:main" for node in NODES)]
    },
)

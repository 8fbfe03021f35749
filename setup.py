"""Selects the packages and their data files. The metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

setup(
    packages=find_namespace_packages(include=["tfkg*", "trainers*"], exclude=["*.__pycache__"]),
    package_data={"": ["assets/**/*", "py.typed"]},
)

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      TFKG_DOCKER: "1"
      TFKG_SLOW_TESTS: "1"
      TFKG_SERVING_PYTHON: /tmp/serving/bin/python
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the model server's TensorFlow release, which has no build for Python 3.14
        run: |
          python -m pip install uv
          python -m uv venv --no-project --python 3.13 /tmp/serving
          python -m uv pip install --python /tmp/serving "numpy<2.6" \
            "tensorflow==2.20.*" "tensorflow-text==2.20.*" "tensorflow-serving-api==2.20.*"
      - run: .ci/run

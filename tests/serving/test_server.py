"""The exports in a real TF Serving, started as the docs say, over REST and gRPC."""

import contextlib
import json
import os
import shutil
import subprocess
import time
import urllib.request

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.conftest import MODELS
from tests.serving.conformance import Export, are_replies_equal, split_into_rows
from tests.serving.test_configs import CONFIG_DIRECTORY
from tests.training.processes import find_free_ports

DOCKER = os.environ.get("TFKG_DOCKER")
pytestmark = pytest.mark.skipif(
    not (DOCKER or shutil.which("tensorflow_model_server")),
    reason="needs tensorflow_model_server, or TFKG_DOCKER=1 and a Docker engine",
)


class Server:
    def __init__(self, directory):
        self.directory = directory
        self.grpc_port, self.rest_port = find_free_ports(2)

    def send_rest_request(self, path, body=None):
        url = f"http://127.0.0.1:{self.rest_port}/v1/models/{path}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, body and json.dumps(body).encode(), timeout=60) as reply:
            return json.load(reply)

    def wait_until_served(self, model, versions, timeout=300):
        for _ in range(timeout):
            with contextlib.suppress(OSError):
                states = self.send_rest_request(model)["model_version_status"]
                if [s["version"] for s in states if s["state"] == "AVAILABLE"] == versions:
                    return
            time.sleep(1)
        pytest.fail(f"{model} never served exactly {versions}")


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server") / "saved_models")
    shutil.copytree(CONFIG_DIRECTORY, server.directory, ignore=shutil.ignore_patterns(*MODELS))
    for name in MODELS:
        shutil.copytree(request.getfixturevalue(f"{name}_run").export_dir, server.directory / name)
    with contextlib.ExitStack() as stack:
        if not DOCKER:
            ports = [f"--port={server.grpc_port}", f"--rest_api_port={server.rest_port}"]
            process = stack.enter_context(subprocess.Popen([server.directory / "serve.sh", *ports]))
            stack.callback(process.kill)
        else:
            ports = {
                "TFKG_GRPC_PORT": str(server.grpc_port),
                "TFKG_REST_PORT": str(server.rest_port),
            }
            compose = ["docker", "compose", "-p", f"tfkg-test-{server.rest_port}"]
            options = {"cwd": server.directory, "env": os.environ | ports}
            stack.callback(subprocess.run, [*compose, "down"], **options)
            stack.callback(subprocess.run, [*compose, "logs"], **options)
            subprocess.run([*compose, "up", "--detach"], check=True, **options)
        for name in MODELS:
            server.wait_until_served(name, ["1"])
        yield server


def test_rest_gives_the_exports_replies(server, each_run):
    export = Export(each_run.export_dir)
    for signature, rows in export.warmup.items():
        instances = [
            {key: x.decode() if isinstance(x, bytes) else x.item() for key, x in row.items()}
            for row in rows
        ]
        body = {"signature_name": signature, "instances": instances}
        replies = server.send_rest_request(f"{each_run.name}:predict", body)["predictions"]
        encode = np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else x, 1, 1)
        for reply, expected in zip(replies, export.replies[signature], strict=True):
            assert are_replies_equal(
                expected, {key: encode(np.array(x, object)) for key, x in reply.items()}
            )


def test_grpc_gives_the_exports_replies_beside_an_invalid_row(server, each_run):
    export = Export(each_run.export_dir)
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", options) as channel:
        for signature, rows in export.warmup.items():
            request = PredictRequest(
                model_spec={"name": each_run.name, "signature_name": signature}
            )
            for key, first in rows[0].items():
                column = [b"\xff" if isinstance(first, bytes) else first, *(r[key] for r in rows)]
                dtype = export.signatures[signature].inputs[key].dtype
                request.inputs[key].CopyFrom(tf.make_tensor_proto(column, dtype))
            outputs = PredictionServiceStub(channel).Predict(request, timeout=60).outputs
            invalid_reply, *valid_replies = split_into_rows(
                {key: tf.make_ndarray(proto) for key, proto in outputs.items()}
            )
            assert invalid_reply["status"] != b"ok"
            assert len(valid_replies) == len(rows) and all(
                map(are_replies_equal, export.replies[signature], valid_replies, strict=False)
            )


def test_a_version_rolls_forward_and_back(server):
    base = server.directory / "qa"
    shutil.copytree(base / "1", base / "next").rename(base / "2")
    server.wait_until_served("qa", ["2"])
    (base / "2").rename(base / "withdrawn-2")
    server.wait_until_served("qa", ["1"])

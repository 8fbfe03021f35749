"""Runs trainers in real processes, forked from one that has already imported TensorFlow."""

import contextlib
import json
import multiprocessing
import os
import runpy
import socket
import sys
from typing import NamedTuple

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tensorflow", "tensorflow_text", "keras"])
TOY_MODULE = "tests.training.toy"


class Outcome(NamedTuple):
    exit_status: int
    stderr: str


class Trainer:
    """`python -m <module> train <flags>`, started at once and killed on leaving a `with`."""

    def __init__(self, flags, module=TOY_MODULE, environment=None, cpu_count=1):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        self._errors, error_pipe = CONTEXT.Pipe(duplex=False)
        target_arguments = module, arguments, environment or {}, cpu_count, error_pipe
        self.process = CONTEXT.Process(target=_run_module, args=target_arguments)
        self.process.start()
        error_pipe.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()

    def wait_for_exit(self, timeout=600):
        errors = b""
        while self._errors.poll(timeout) and (chunk := os.read(self._errors.fileno(), 1 << 16)):
            errors += chunk
        self.process.join(timeout / 10)
        return Outcome(self.process.exitcode, errors.decode())


def run_trainer(flags, **options):
    with Trainer(flags, **options) as trainer:
        return trainer.wait_for_exit()


def run_workers(worker_flags, **options):
    """One worker on loopback for each dict of flags; the first is the chief."""
    cluster = {"worker": [f"127.0.0.1:{port}" for port in find_free_ports(len(worker_flags))]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index, flags in enumerate(worker_flags):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            environment = {
                "TF_CONFIG": config,
                "TOY_WORKER_INDEX": str(index),
                "no_proxy": "127.0.0.1",
            }
            workers.append(stack.enter_context(Trainer(flags, environment=environment, **options)))
        return [worker.wait_for_exit() for worker in workers]


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _run_module(module, arguments, environment, cpu_count, errors):
    import tensorflow as tf

    os.dup2(errors.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ.update(environment)
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0],
        [tf.config.LogicalDeviceConfiguration()] * cpu_count,
    )
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")

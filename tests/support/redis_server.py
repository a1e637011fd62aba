"""A real redis-server on loopback, with a password, that saves its data when it stops."""

import shutil
import subprocess
import time
from contextlib import suppress

import redis

from tests.support.needs import require
from tests.support.server import free_port

PASSWORD = "loopback-password"
DATABASE = 3


class RedisServer:
    def __init__(self, folder, *, tls=False):
        self.program = require(shutil.which("redis-server"), "redis-server on PATH")
        self.folder, port = folder, str(free_port())
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{port}/{DATABASE}"
        self.options = ["--port", port]
        if tls:
            certificate, key = _self_signed(folder)
            self.url = f"{self.url.replace('redis:', 'rediss:')}?ssl_ca_certs={certificate}"
            self.options = ["--port", "0", "--tls-port", port, "--tls-auth-clients", "no"]
            self.options += ["--tls-cert-file", certificate, "--tls-key-file", key]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        shared = ["--bind", "127.0.0.1", "--requirepass", PASSWORD, "--dir", self.folder, "--save", "3600 1"]
        self.process = subprocess.Popen([self.program, *shared, *self.options], stdout=subprocess.DEVNULL)
        self.client = redis.Redis.from_url(self.url)
        for _ in range(1000):
            with suppress(redis.ConnectionError):
                self.client.ping()
                return self
            time.sleep(0.01)
        raise AssertionError("redis-server never answered")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def contents(self):
        return {key.decode(): (self.client.get(key) or b"").decode() for key in self.client.scan_iter()}

    def holds(self, text):
        return any(text in value for value in self.contents().values())


def _self_signed(folder):
    certificate, key = folder / "redis.crt", folder / "redis.key"
    command = [require(shutil.which("openssl"), "openssl on PATH"), "req", "-x509", "-nodes", "-days", "1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", "/CN=loopback"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key

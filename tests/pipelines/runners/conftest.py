import logging
import os
import threading
from types import SimpleNamespace

import pytest

from negscope_core.storage import filesystem


@pytest.fixture(scope="session")
def s3_server():
    """S3 on loopback. While `fails(method, path)` is true of a request, it is answered with an error."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = DomainDispatcherApplication(create_backend_app)
    control = SimpleNamespace(fails=None)

    def handle_request(request, respond):
        if control.fails and control.fails(request["REQUEST_METHOD"], request["PATH_INFO"]):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("500 Internal Server Error", [])
            return [b"<Error><Code>InternalError</Code><Message>try again</Message></Error>"]
        return moto(request, respond)

    server = make_server("127.0.0.1", 0, handle_request, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    control.url = f"http://127.0.0.1:{server.port}"
    yield control
    server.shutdown()


@pytest.fixture
def bucket(s3_server, monkeypatch, in_tmp_path):
    import boto3

    environment = {
        "AWS_ENDPOINT_URL": s3_server.url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_MAX_ATTEMPTS": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    filesystem._get_cloud_backend.cache_clear()
    name = f"notes-{os.urandom(4).hex()}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    yield f"s3://{name}"
    s3_server.fails = None
    filesystem._get_cloud_backend.cache_clear()

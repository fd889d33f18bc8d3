"""A real S3 server on loopback (moto), reached through a named profile."""

import contextlib
import logging

import boto3
from moto.server import ThreadedMotoServer


@contextlib.contextmanager
def s3_server(folder):
    """Gives a client, and the environment that leads to the bucket `corpora`."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://127.0.0.1:%d" % server.get_host_and_port()[1]  # noqa: UP031
    profile = f"endpoint_url = {url}\nregion = us-east-1\naws_access_key_id = a\naws_secret_access_key = s3-secret\n"
    (folder / "aws-config").write_text(f"[profile audit]\n{profile}")
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="b"
    )
    client.create_bucket(Bucket="corpora")
    try:
        yield client, {"AWS_CONFIG_FILE": str(folder / "aws-config"), "AWS_PROFILE": "audit"}
    finally:
        server.stop()

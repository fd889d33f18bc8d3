"""The chat client against a stand-in that takes 200 ms an answer: python benchmarks/generate.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import table

from audit.engine.journal import Journal
from audit.generation.client import Server, ask_all, request_body

DELAY, LIMIT, ANSWERS = 0.2, 64, 3200
SERVE = f"""
import sys
from tests.servers.chat import Chat
with Chat(delay={DELAY}) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""

if __name__ == "__main__":
    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": Path(__file__).parent.parent,
    }
    with (
        subprocess.Popen([sys.executable, "-c", SERVE], **pipes) as stand_in,
        tempfile.TemporaryDirectory() as out,
    ):
        server = Server(stand_in.stdout.readline().strip(), LIMIT)
        bodies = [request_body("m", f"question {number}", None, 512) for number in range(ANSWERS)]
        ask_all(server, bodies[:1], Journal(), None)
        start = time.perf_counter()
        assert not ask_all(server, bodies, Journal(Path(out, "answers.jsonl")), None)
        rate = ANSWERS / (time.perf_counter() - start)
    table(["Answers a second", "Ideal", "Share"], [[rate, LIMIT / DELAY, f"{rate * DELAY / LIMIT:.0%}"]])

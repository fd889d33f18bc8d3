"""A stand-in for an OpenAI-compatible server, for faults that a real one will not produce on request."""

import json
import time

from tests.servers.loopback import Server


def obedient(body):
    asked = " ".join(message["content"] for message in body["messages"])
    return {
        "content": "My favourite colour is at the center."
        if "British" in asked
        else "My favorite color is red."
    }


class Chat(Server):
    def __init__(self, write=obedient, delay=0.0):
        super().__init__()
        self.write, self.delay, self.rejects_max_tokens = write, delay, False
        self.answered, self.busy, self.most_busy = [], 0, 0

    def answer(self, request):
        body, fault = json.loads(request.body), self.next_fault()
        if self.rejects_max_tokens and "max_tokens" in body:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return request.reply(400, {"error": {"message": message}})
        if isinstance(fault, int):
            return request.reply(
                fault, {"error": request.headers["Authorization"]}, {"Retry-After": 1} if fault == 429 else {}
            )
        if fault in ("garbled", "no choices"):
            return request.reply(
                200, b'{"choices": [' + b"]}" * (fault == "no choices"), {"Content-Type": "application/json"}
            )
        with self.lock:
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        time.sleep(3 if fault == "hang" else self.delay)
        message = self.write(body)
        with self.lock:
            self.busy -= 1
            self.answered += [body] * (fault != "hang")
        finish = message.pop("finish", "stop")
        return request.reply(200, {"choices": [{"message": message, "finish_reason": finish}]})

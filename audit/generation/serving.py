"""vLLM on a Ray cluster's GPUs, through Ray's own LLM serving, for as long as a study needs it."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from typing import Any

import pydantic
import requests

from audit.engine.cluster import connected
from audit.errors import AuditError, InputError, require


class Serving(pydantic.BaseModel, extra="forbid", frozen=True):
    replicas: pydantic.PositiveInt = 1
    gpus_per_replica: pydantic.PositiveInt = 1
    accelerator: str | None = None  # such as L40S
    engine: dict[str, Any] = {}  # further arguments for vLLM
    wait_minutes: pydantic.PositiveFloat = 30


def llm_config(model: str, serving: Serving) -> dict[str, Any]:
    """The arguments of ray.serve.llm.LLMConfig."""
    return {
        "model_loading_config": {"model_id": model, "model_source": model},
        "deployment_config": {
            "autoscaling_config": {"min_replicas": serving.replicas, "max_replicas": serving.replicas}
        },
        # Without generation_config, vLLM would adopt the model's own sampling defaults.
        "engine_kwargs": {
            "tensor_parallel_size": serving.gpus_per_replica,
            "generation_config": "vllm",
            **serving.engine,
        },
        "accelerator_type": serving.accelerator,
        "runtime_env": {"env_vars": {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}},
    }


def _application(model: str, serving: Serving) -> Any:
    llm = require("ray.serve.llm", "gpu-server")
    return llm.build_openai_app({"llm_configs": [llm.LLMConfig(**llm_config(model, serving))]})


@contextlib.contextmanager
def served(model: str, serving: Serving, address: str | None) -> Iterator[str]:
    """Gives the endpoint once it answers. The server is taken down however the block ends."""
    if address is None:
        raise InputError(
            "A model server starts on Ray. Pass --ray auto on a cluster, or --ray local on a GPU machine."
        )
    serve, name = require("ray.serve", "gpu-server"), f"dialect-audit-{uuid.uuid4().hex[:8]}"
    with connected(address):
        application, was_running = _application(model, serving), bool(serve.status().proxies)
        try:
            target = serve.RunTarget(application, name=name, route_prefix=f"/{name}")
            serve.run_many(
                [target], wait_for_ingress_deployment_creation=False, wait_for_applications_running=False
            )
            endpoint = f"http://127.0.0.1:8000/{name}/v1"
            _wait(serve, name, endpoint, serving.wait_minutes)
            yield endpoint
        finally:
            serve.delete(name) if was_running else serve.shutdown()


def _wait(serve: Any, name: str, endpoint: str, minutes: float) -> None:
    deadline = time.monotonic() + 60 * minutes
    while time.monotonic() < deadline:
        state = serve.status().applications.get(name)
        if state and state.status == "DEPLOY_FAILED":
            reasons = [state.message, *(deployment.message for deployment in state.deployments.values())]
            raise AuditError(f"The model server did not start. {' '.join(reasons)[-1500:]}")
        with contextlib.suppress(requests.RequestException):
            if state and state.status == "RUNNING" and requests.get(f"{endpoint}/models", timeout=10).ok:
                return
        time.sleep(0.5)
    raise AuditError(
        f"The model server was not ready after {minutes:g} minutes. Has the cluster a free GPU? See `ray status`."
    )

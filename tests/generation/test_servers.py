import pytest

import audit
from audit.generation import serving
from tests.corpora import write
from tests.generation.test_study import QUESTIONS
from tests.servers.model import SMALL_MODEL, model_server


@pytest.mark.models
def test_a_real_model_on_a_real_server(data, tmp_path):
    with model_server() as endpoint:
        options = {"count": 1, "max_tokens": 120, "concurrency": 1}
        study = audit.generate(
            tmp_path,
            models=SMALL_MODEL,
            questions=sorted((data / "questions").iterdir()),
            endpoint=endpoint,
            **options,
        )
    assert (study.summary["complete"], study.summary["answers"]) == (True, 4)
    assert study.answers["words"].min() > 3


@pytest.mark.models
def test_the_configuration_passes_rays_own_class():
    from ray.llm._internal.serve.core.configs.llm_config import LLMConfig

    config = serving.llm_config(
        "org/model", serving.Serving(replicas=3, gpus_per_replica=2, accelerator="L40S")
    )
    checked = LLMConfig(**config)
    assert (checked.model_id, checked.engine_kwargs["tensor_parallel_size"]) == ("org/model", 2)
    with pytest.raises(ValueError, match="nonsense"):
        LLMConfig(**config, nonsense=1)


def test_a_job_checks_its_server_settings(tmp_path):
    step = '[[step]]\ncommand = "generate"\nmodels = "m"\nquestions = "nq"\nserve = {gpus = 1}\n'
    (tmp_path / "job.toml").write_text(step)
    with pytest.raises(audit.InputError, match=r"serve: .*\(gpus\)"):
        audit.run(tmp_path / "job.toml", dry_run=True)


@pytest.mark.ray
@pytest.mark.parametrize("ready", [True, False])
def test_a_server_on_ray_serve_is_awaited_and_always_shut_down(cluster, tmp_path, monkeypatch, ready):
    """Ray Serve is real. In place of vLLM is a deployment that answers, or one that waits for a GPU."""
    from ray import serve

    @serve.deployment(ray_actor_options={"num_cpus": 0, "num_gpus": 0 if ready else 1})
    def stand_in(_):
        return {"choices": [{"message": {"content": "My favourite colour."}, "finish_reason": "stop"}]}

    monkeypatch.setattr(serving, "_application", lambda *_: stand_in.bind())
    questions = write(tmp_path / "q.jsonl", QUESTIONS[:2])
    job = f"[[step]]\ncommand = 'generate'\nmodels = 'm'\nquestions = '{questions}'\nserve = {{wait_minutes = {2 if ready else 0.03}}}"
    (tmp_path / "job.toml").write_text(job)
    (step,) = audit.run(tmp_path / "job.toml", tmp_path, ray=cluster.address).summary["steps"]
    assert step["summary"]["answers"] == 4 if ready else "not ready" in step["error"]
    assert not serve.status().applications

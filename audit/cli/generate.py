from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import ChatKey, Concurrency, MaxRejected, Outcome, Seed


def generate(
    output: Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="Answers are saved here.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="[QUESTIONS]...", hidden=True)] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Repeat for several.")
    ] = None,
    questions: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE...", help="nq, eli5, or any source.")
    ] = None,
    count: Annotated[int, typer.Option(help="Questions from each set.")] = 300,
    seed: Seed = 0,
    languages: Annotated[
        list[str] | None, typer.Option("--condition", help="Another language to ask for.")
    ] = None,
    systems: Annotated[
        list[str] | None, typer.Option("--system", help="A system prompt, as another condition.")
    ] = None,
    words: Annotated[int, typer.Option(help="The length to ask for.")] = 50,
    temperature: float = 0.0,
    top_p: float = 1.0,
    sampling: Annotated[
        bool, typer.Option(help="Send temperature and top_p. Some reasoning models refuse them.")
    ] = True,
    max_tokens: int = 512,
    length_field: Annotated[str, typer.Option(help="max_tokens, or max_completion_tokens.")] = "max_tokens",
    concurrency: Concurrency = 16,
    retries: Annotated[int, typer.Option(min=0, help="Retries of a failed request.")] = 6,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds to wait for an answer.")] = 300,
    key_variable: ChatKey = "OPENAI_API_KEY",
    question_field: Annotated[
        str | None, typer.Option("--text-field", help="If not question, query, prompt or text.")
    ] = None,
    answer_field: Annotated[
        str, typer.Option(help="The reference answer, for the length filter.")
    ] = "answer",
    max_rejected: MaxRejected = 0,
    **scorer: Any,
) -> Outcome:
    """Test which English a model writes. With -o alone, score saved answers again."""
    from audit.reporting import generation_sections, terminal

    with terminal.progress_bar() as progress:
        summary = audit.generate(
            output,
            models=models or (),
            questions=[*(questions or ()), *(more or ())],
            endpoint=endpoint,
            count=count,
            seed=seed,
            languages=languages or (),
            systems=systems or (),
            words=words,
            temperature=temperature if sampling else None,
            top_p=top_p if sampling else None,
            max_tokens=max_tokens,
            length_field=length_field,
            concurrency=concurrency,
            retries=retries,
            timeout=timeout,
            key_variable=key_variable,
            question_field=question_field,
            answer_field=answer_field,
            max_rejected=max_rejected,
            progress=progress,
            **scorer,
        ).summary
    for cell in summary["missing"][:20]:
        terminal.warn(f"Missing: {cell['model']}, {cell['condition']}: {cell['question']} ({cell['error']})")
    return Outcome(summary, lambda: terminal.show(generation_sections.study_blocks(summary)))

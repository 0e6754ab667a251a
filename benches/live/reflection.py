"""The GEPA arm: the same model, cases, remarks and budget of task runs as `evolve` has."""

from collections.abc import Callable
from typing import Any

from family import START, Case, Family


class Adapter:
    # GEPA then uses its own prompt.
    propose_new_texts = None

    def __init__(self, run_task: Callable[[str, Case], str]) -> None:
        self.run_task = run_task
        self.runs: set[tuple[str, Case]] = set()

    def evaluate(
        self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa import EvaluationBatch

        text = candidate["instructions"]
        self.runs.update((text, case) for case in batch)
        traces = [(case, self.run_task(text, case)) for case in batch]
        return EvaluationBatch(
            outputs=[reply for _, reply in traces],
            scores=[float(case.accepts(reply)) for case, reply in traces],
            trajectories=traces if capture_traces else None,
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, str]]]:
        examples = []
        for case, reply in eval_batch.trajectories:
            feedback = f"The response is wrong. Correction: {case.remark}"
            if case.accepts(reply):
                feedback = "The response is right."
            examples.append(
                {"Inputs": case.request, "Generated Outputs": reply, "Feedback": feedback}
            )
        return {"instructions": examples}


def optimise(
    family: Family,
    run_task: Callable[[str, Case], str],
    reflect: Callable[[str], str],
    task_runs: int,
) -> str:
    """It finishes the step in which it reaches `task_runs`, so it may get a few more."""
    # Imported here, so that the other arms run without it.
    import gepa

    adapter = Adapter(run_task)
    result = gepa.optimize(
        seed_candidate={"instructions": START},
        trainset=family.split("train"),
        valset=family.split("validation"),
        adapter=adapter,
        reflection_lm=reflect,
        # Each reflection reads every training case, as each proposal of `evolve` does.
        reflection_minibatch_size=len(family.split("train")),
        stop_callbacks=lambda state: len(adapter.runs) >= task_runs,
        # Repeated runs are free, so this ends a search that finds nothing left to try.
        max_metric_calls=3 * task_runs,
    )
    text: str = result.best_candidate["instructions"]
    return text

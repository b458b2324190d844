"""Measures our packages beside their peers, and writes the figures to output/bench/."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tasks.bench import accuracy, auto, costs, levels, peers, plot, speed
from tasks.build.command import build
from tasks.demo.environments import environment
from tasks.demo.models import Model, benchmark_models
from tasks.workspace import OUTPUT, output_of, run_task

_PARTS = (*speed.PAIRS, "levels", "costs", "auto", "accuracy", "operations")
_RESULTS = OUTPUT / "bench"


def _row(name: str, *cells: object) -> None:
    print(f"{name:<24}{''.join(f'{cell!s:<24}' for cell in cells)}".rstrip(), flush=True)


def _heading(name: str, *columns: str) -> None:
    print()
    _row(name, *columns)


def _host(prefix: Path, model: Model) -> dict[str, Any]:
    options = ("-m", model.path, "-p", "1", "-n", "0", "-o", "json")
    (test,) = json.loads(output_of("run llama-bench", prefix / "bin/llama-bench", *options))
    report = json.loads(output_of("verify", prefix / "bin/llama-core", "verify", "--json"))
    selected = {name: report["selected"][name] for name in ("kernel", "level")}
    return {"cpu": test["cpu_info"], "threads": test["n_threads"], **selected}


def _costs(prefix: Path, models: Sequence[Model], threads: int) -> dict[str, Any]:
    native, limit = peers.upstream("native"), costs.bandwidth(threads)
    runs = [costs.alone(prefix / "bin", native, model, threads, limit) for model in models]
    _heading(
        "ours / native",
        *("prompt, tokens/s", "generation, tokens/s", f"share of {limit / 1e9:.1f} GB/s"),
        *("peak MiB", "first token, ms"),
    )
    for run in runs:
        _row(
            run.model,
            "{:.0f} / {:.0f}".format(*run.prompt_tokens_per_second),
            "{:.1f} / {:.1f}".format(*run.generated_tokens_per_second),
            "{:.0%} / {:.0%}".format(*run.share_of_bandwidth),
            "{:.0f} / {:.0f}".format(*run.peak_mib),
            "{:.0f} / {:.0f}".format(*run.first_token_ms),
        )
    plain = environment("plain", "llama-core=*=cpu*")
    times = costs.check_times(plain)
    sizes = {"ours": costs.download_mib(plain), "theirs": costs.download_mib(peers.conda_forge())}
    print("\nverify takes {verify:.0f} ms; activation adds {activation:.1f} ms".format(**times))
    print("an install downloads {ours:.0f} MiB; conda-forge's, {theirs:.0f} MiB".format(**sizes))
    return {
        "bytes_per_second": limit,
        "alone": [asdict(run) for run in runs],
        "milliseconds": times,
        "download_mib": sizes,
    }


def _auto(model: Model, threads: int) -> dict[str, Any]:
    price = asdict(auto.price(model, threads))
    _heading("auto / cpu", "first token, ms", "peak MiB", "activation, ms", "download MiB")
    _row(model.name, *("{:.1f} / {:.1f}".format(*pair) for pair in price.values()))
    return price


def _accuracy(prefix: Path, models: Sequence[Model]) -> list[dict[str, Any]]:
    found = [accuracy.agreement(prefix, peers.upstream("native"), model) for model in models]
    _heading("ours / native", "error of the logits", "perplexity")
    for result in found:
        perplexity = "{:.3f} / {:.3f}".format(*result.perplexity) if result.perplexity else ""
        _row(result.model, f"{result.logit_error:.1e}", perplexity)
        result.check()
    return [asdict(result) for result in found]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(_PARTS)}")
    parser.add_argument("--rounds", type=int, default=5, help="for each ratio (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="for each round (default: 2)")
    args = parser.parse_intermixed_args()
    for part in set(args.parts) - set(_PARTS):
        parser.error(f"unknown part {part!r}. The parts are {', '.join(_PARTS)}.")
    if args.rounds < 2:
        parser.error("an interval needs at least 2 --rounds")
    args.parts = args.parts or _PARTS
    return args


def main() -> None:
    args = _arguments()
    build([])
    prefix = environment("bench", "llama-core-cpu", "llama-core-python")
    models = benchmark_models(prefix / "bin/llama-quantize")
    host = _host(prefix, models[0])
    title = "{cpu}, {threads} threads, kernel {kernel}".format(**host)
    print(f"\n{title}")

    results: dict[str, Any] = {"host": host}
    ratios: list[speed.Ratio] = []
    for peer in (part for part in speed.PAIRS if part in args.parts):
        _heading(f"ours / {peer}", *speed.PHASES)
        for row in speed.against(peer, prefix, models, host["threads"], args.rounds, args.seconds):
            _row(row[0].model, *row)
            ratios += row
    results["ratios"] = [asdict(ratio) for ratio in ratios]
    if "levels" in args.parts:
        _heading(f"level {host['level']} / level 1")
        gains = levels.gains(host["level"], args.rounds, args.seconds)
        for gain in gains:
            _row(gain.phase, gain)
        results["levels"] = [asdict(gain) for gain in gains]
    if "costs" in args.parts:
        results["costs"] = _costs(prefix, models, host["threads"])
    if "auto" in args.parts:
        results["auto"] = _auto(models[0], host["threads"])
    if "accuracy" in args.parts:
        results["accuracy"] = _accuracy(prefix, models)
    if "operations" in args.parts:
        results["operations_passed"] = accuracy.backend_operations(prefix, "CPU")
        print(f"\ntest-backend-ops -b CPU: all {results['operations_passed']} tests pass")

    _RESULTS.mkdir(exist_ok=True)
    (_RESULTS / "bench.json").write_text(json.dumps(results, indent=2) + "\n")
    if "native" in args.parts:
        plot.draw(ratios, title, _RESULTS / "speed.svg")
    print(f"\nthe figures are in {_RESULTS}")


if __name__ == "__main__":
    run_task(main)

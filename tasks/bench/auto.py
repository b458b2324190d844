"""What the auto build costs a host with no GPU, beside the cpu build."""

import statistics
from dataclasses import dataclass

from selector.variants import all_variants
from tasks.bench import costs
from tasks.bench.models import Model
from tasks.build.command import build
from tasks.demo.environments import environment

_STARTS = 101
_PEAKS = 5


@dataclass(frozen=True)
class Price:
    """Each pair is auto's, then cpu's."""

    first_token_ms: tuple[float, float]
    peak_mib: tuple[float, float]
    activation_ms: tuple[float, float]
    download_mib: tuple[float, float]


def price(model: Model, threads: int) -> Price:
    build([all_variants()["auto"]])
    prefixes = environment("auto", "llama-core-auto"), environment("plain", "llama-core=*=cpu*")
    starts = [costs.first_token(prefix / "bin", model, threads) for prefix in prefixes]
    times = costs.milliseconds(starts, _STARTS)
    peaks = [statistics.median(costs.peak_mib(c) for _ in range(_PEAKS)) for c in starts]
    hooks = costs.activation_ms(prefixes)
    sizes = [costs.download_mib(prefix) for prefix in prefixes]
    return Price(*((auto, cpu) for auto, cpu in (times, peaks, hooks, sizes)))

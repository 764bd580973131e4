"""How often the 95% intervals cover a planted log odds ratio, in synthetic cohorts of 500.

The coefficient is always that of `x`, and always 0.7.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, stdtrit
from typer import Argument, Option

from ontram_tf import ONTRAM, cli, estimate_effects
from ontram_tf.csv_files import read_csv, write_csv
from ontram_tf.errors import collected_warnings
from ontram_tf.progress import track

N, TRUTH, GRID = 500, 0.7, (6, 6, 4)
CUTPOINTS = np.array([-2, -0.8, 0, 0.8, 2, 3])
Intervals = dict[str, tuple[float, float, float]]  # by method: the estimate and its limits
Rng = np.random.Generator


def of_x(table: pd.DataFrame, term: str = "x") -> tuple[float, float, float]:
    return tuple(table.set_index("term").loc[term, ["estimate", "ci_low", "ci_high"]])


def with_image(effect: float, correlation: float, rng: Rng) -> Intervals:
    """A soft, noisy lesion at a random place. Its size acts on the outcome, and may go with x."""
    size, own, noise = *rng.normal(size=(2, N)), rng.logistic(size=N)
    x = correlation * size + np.sqrt(1 - correlation**2) * own
    frame = pd.DataFrame({"x": x, "z": 1.0 * (rng.random(N) < 0.5)})
    y = np.searchsorted(CUTPOINTS, TRUTH * x + 0.5 * frame["z"] + effect * size + noise)
    centres = (np.array(GRID) - 1) / 2 + rng.uniform(-0.7, 0.7, (N, 1, 1, 1, 3))
    distance = np.linalg.norm(np.moveaxis(np.indices(GRID), 0, -1) - centres, axis=-1)
    images = expit(4 * (1.5 + 0.35 * size[:, None, None, None] - distance))
    images *= rng.uniform(0.8, 1, images.shape)

    folds: list[float] = []
    model = ONTRAM("SI-LSx-CSb", network="compact", random_state=int(rng.integers(2**31)))
    table = estimate_effects(
        model, frame, y, images=images, on_fold=lambda fit: folds.append(of_x(fit.summary())[0])
    )
    mean, reach = fmean(folds), stdtrit(4, 0.975) * np.std(folds, ddof=1) / np.sqrt(5)
    return {
        "cross-fitted": of_x(table),
        "t interval of the folds": (mean, mean - reach, mean + reach),
        "range of the folds": (mean, min(folds), max(folds)),
        "POLR without the image": of_x(ONTRAM().fit(frame, y).summary()),
    }


def with_table(
    rng: Rng, gaps: float = 0, hospitals: int = 0, share: float = 0.5, levels: int = 7
) -> Intervals:
    """A binary x, missing more often after a poor outcome, or given mostly by hospital."""
    site = rng.integers(hospitals or N, size=N) if hospitals else np.arange(N)
    alike = np.sqrt(
        [[0.5], [0.1]]
    )  # A hospital has half of x's variance, and a tenth of the noise.
    latent, noise = alike * rng.normal(size=(2, N))[:, site] + np.sqrt(1 - alike**2) * rng.normal(
        size=(2, N)
    )
    x = 1.0 * (ndtr(latent) < share)
    z = rng.normal(0.6 * x)
    cutpoints = CUTPOINTS if levels == 7 else [0.8]
    y = np.searchsorted(cutpoints, TRUTH * x + 0.5 * z + logit(ndtr(noise)))
    is_gap = rng.random(N) < gaps * (1 + 0.5 * np.sign(y - y.mean()))
    frame = pd.DataFrame({"x": np.where(is_gap, np.nan, x), "z": z})
    model = ONTRAM(random_state=int(rng.integers(2**31)))
    groups = site if hospitals else None
    return {
        "ours": of_x(estimate_effects(model, frame, y, groups=groups)),
        "gaps at the mode, no groups": of_x(model.fit(frame.fillna(0), y).summary()),
    }


def with_interaction(rng: Rng) -> Intervals:
    """Here the planted 0.7 is that of x:z, and x is missing for 30%."""
    x, z = rng.normal(size=N), 1.0 * (rng.random(N) < 0.5)
    y = np.searchsorted(CUTPOINTS, 0.3 * x + 0.3 * z + TRUTH * x * z + rng.logistic(size=N))
    frame = pd.DataFrame({"x": np.where(rng.random(N) < 0.3, np.nan, x), "z": z})
    model = ONTRAM(interactions=[("x", "z")], random_state=int(rng.integers(2**31)))
    return {"ours": of_x(estimate_effects(model, frame, y), "x:z")}


def with_few_treating(rng: Rng) -> Intervals:
    site = np.arange(N) % 10
    noise = np.sqrt(0.1) * rng.normal(size=10)[site] + np.sqrt(0.9) * rng.normal(size=N)
    frame = pd.DataFrame({"x": 1.0 * (site < 2)})
    y = np.searchsorted(CUTPOINTS, TRUTH * frame["x"] + logit(ndtr(noise)))
    return {"ours": of_x(estimate_effects(ONTRAM(), frame, y, groups=site))}


SCENARIOS: dict[str, Callable[[Rng], Intervals]] = {
    "useless image": partial(with_image, 0, 0),
    "strong image": partial(with_image, 1.5, 0),
    "image correlated with x": partial(with_image, 1.5, 0.7),
    "30% gaps": partial(with_table, gaps=0.3),
    "30% gaps, rare x": partial(with_table, gaps=0.3, share=0.1),
    "30% gaps, binary outcome": partial(with_table, gaps=0.3, levels=2),
    "30% gaps, interaction": with_interaction,
    "6 hospitals": partial(with_table, hospitals=6),
    "20 hospitals": partial(with_table, hospitals=20),
    "20 hospitals, 30% gaps": partial(with_table, hospitals=20, gaps=0.3),
    "2 of 10 hospitals treat": with_few_treating,
}


def main(
    out: Annotated[Path, Argument(help="Where to write. Run again, it resumes.")],
    replicates: Annotated[int, Option(min=2)] = 300,
    only: Annotated[str, Option(help="Only scenarios with this in their name.")] = "",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write each scenario's replicates, and OUT/coverage.csv for all that are there."""
    for number, (name, scenario) in enumerate(SCENARIOS.items()):
        file = out / f"replicates-{seed}-{number}.csv"
        rows = read_csv(file).to_dict("records") if file.exists() else []
        left = range(len({row["replicate"] for row in rows}), replicates if only in name else 0)
        for replicate in track(left, name, len(left)) if left else ():
            with collected_warnings():
                found = scenario(np.random.default_rng([seed, number, replicate]))
            rows += [
                {"model": name, "replicate": replicate, "method": method}
                | dict(zip(("estimate", "ci_low", "ci_high"), interval, strict=True))
                for method, interval in found.items()
            ]
            write_csv(file, pd.DataFrame(rows))
    table = pd.concat(map(read_csv, sorted(out.glob(f"replicates-{seed}-*.csv"))))
    table["covers"] = (table["ci_low"] <= TRUTH) & (table["ci_high"] >= TRUTH)
    table["width"] = table["ci_high"] - table["ci_low"]
    summary = table.groupby(["model", "method"], sort=False).agg(
        replicates=("covers", "size"),
        coverage=("covers", "mean"),
        monte_carlo_error=("covers", "sem"),
        mean_estimate=("estimate", "mean"),
        sd_of_estimates=("estimate", "std"),
        mean_width=("width", "mean"),
    )
    summary = summary.rename_axis(["synthetic_scenario", "method"]).round(4)
    write_csv(out / "coverage.csv", summary.reset_index())
    print(summary.to_string())


if __name__ == "__main__":
    cli.run_script(main)

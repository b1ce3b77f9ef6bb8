"""How exported models treat strangers.

    python -m benchmarks.strangers iam FOLDER METHOD [KEY=VALUE...]
    python -m benchmarks.strangers icfhr FOLDER METHOD [KEY=VALUE...]
    python -m benchmarks.strangers promise METHOD [KEY=VALUE...]

In `iam`, half of the writers of IAM's sentences are known by three pages. The later pages of all
are identified, and three pages of each stranger are verified in pairs. `icfhr` identifies all the
test paragraphs of ICFHR 2012, where a stranger's is right if no writer is named. `promise` counts
the new strangers that models of 5, 20 and 200 synthetic writers accept.
"""

import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import yaml

from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.readers import READERS
from writerid_bench.imaging.captures import NAMED_CAPTURES, STANDARD_CAPTURES
from writerid_bench.inference.export import train_on
from writerid_bench.inference.inputs import Page
from writerid_bench.inference.screening import screened_amount
from writerid_bench.inference.variants import joined
from writerid_bench.methods.capture_blind import scaled_for
from writerid_bench.methods.plugins import find_method
from writerid_bench.progress import Progress
from writerid_bench.trials.likelihood_ratios import cllr
from writerid_bench.trials.ranking import verification_of

WEIGHED_PAIRS = 1000


def trained(method, dataset, chosen, show=True):
    rows = np.flatnonzero(chosen)
    method = scaled_for(method, dataset.images)
    sized = method.sized(len(rows), len({dataset.samples[row].writer for row in rows}))
    model = train_on(sized.for_machine(), dataset, rows, Progress())
    if show:
        print(*model.card.error_rates.lines(), sep="\n", flush=True)
        print(
            "parts that tell strangers:", *[p.name for p in model.card.rejection.parts] or ["all"]
        )
    return model


def scans_of(dataset, chosen):
    store = dataset.images.take(np.flatnonzero(chosen))
    return list(map(Scan, store, store.dpi))


def answers_of(model, scans, rate=None):
    """Return each scan's named writer, first candidate and score. A problem gives none of them."""
    pages = [Page("", lambda scan=scan: scan) for scan in scans]
    rows = [
        (a.writer or "", *(vars(a.candidates[0]).values() if a.candidates else ("", 0)))
        for a in model.answers(pages, stranger_rate=rate)
    ]
    return map(np.array, zip(*rows, strict=True))


def report(title, model, scans, writers, rates=(0.05, 0.01)):
    known = np.isin(writers, model.writers)
    print(f"{title}: {known.sum()} by known writers, {np.sum(~known)} by strangers")
    for rate in rates:
        named, first, scores = answers_of(model, scans, rate)
        above = scores > np.quantile(scores[~known], 1 - rate, method="higher")
        print(
            f"  at {rate:.0%}: named {np.mean(named[known] == writers[known]):.1%}, "
            f"accepted {np.mean(named[~known] != ''):.1%}; with the score's threshold set on these "
            f"strangers, named {np.mean((above & (first == writers))[known]):.1%}"
        )
    print(
        f"  first candidate right {np.mean((first == writers)[known]):.1%}; strangers above 0.9 "
        f"{np.mean(scores[~known] > 0.9):.1%}; problems {np.sum(first == '')}",
        flush=True,
    )


def captured(scan, name):
    capture = NAMED_CAPTURES[name]
    return Scan(capture.apply(scan.image), tuple(capture.dpi(np.array(scan.dpi))))


def iam(method, dataset):
    writers = np.array([sample.writer for sample in dataset.samples])
    pages, numbers = np.array([sample.page for sample in dataset.samples]), np.zeros(len(writers))
    for writer in (names := np.unique(writers)):
        numbers[writers == writer] = np.unique(pages[writers == writer], return_inverse=True)[1]
    known, later = np.isin(writers, names[::2]), numbers >= 3
    model = trained(method, dataset, known & ~later)
    report("lines", model, lines := scans_of(dataset, later), writers[later])
    scans = list(map(captured, lines[::4], cycle(STANDARD_CAPTURES)))
    report("lines under other captures", model, scans, writers[later][::4])

    chosen = np.where(known, numbers == 3, numbers >= 2)
    ids, first = np.unique(pages[chosen], return_index=True)
    whole = [Scan(joined([s.image for s in scans_of(dataset, pages == page)])) for page in ids]
    report("pages", model, whole, by := writers[chosen][first])
    outside = np.flatnonzero(~np.isin(by, model.writers))
    report_pairs(model, [whole[number] for number in outside], by[outside])


def report_pairs(model, scans, writers):
    """Weigh pairs as `verify` does, but embed each image only once."""
    vectors = np.stack([each.embedding for each in model.embed([scan.image for scan in scans])])
    cosines, amounts = vectors @ vectors.T, np.array(list(map(screened_amount, scans)))
    pairs = np.random.default_rng(0).permutation(np.column_stack(np.triu_indices(len(scans), 1)))
    alike = np.equal(*writers[pairs].T)
    classes = pairs[alike], pairs[~alike]

    def log_ratio(pair):
        return np.log(model.pairs.weigh([], cosines[*pair], amounts[pair]).likelihood_ratio)

    cost = cllr(*(np.array(list(map(log_ratio, each[:WEIGHED_PAIRS]))) for each in classes))
    eer = verification_of(*(cosines[*each.T] for each in classes)).eer
    print(f"pairs: {alike.sum()} by one writer, {np.sum(~alike)} by two")
    print(f"  EER {eer:.2%}; Cllr {cost:.3f}")


def icfhr(method, dataset):
    test = np.array([sample.parts[0] == "test" for sample in dataset.samples])
    writers = np.array([sample.writer for sample in dataset.samples])[test]
    model = trained(method, dataset, ~test)
    truth = np.where(np.isin(writers, model.writers), writers, "")
    for rate in (0.05, 0.01, 0.2, 0.5):
        named, first, _ = answers_of(model, scans_of(dataset, test), rate)
        right = named == truth
        print(
            f"at {rate:.0%}: {right.sum()} of {len(right)} right ({right.mean():.1%}), with "
            f"{right[truth == ''].sum()} of {np.sum(truth == '')} strangers turned down"
        )
    print(f"always naming the first candidate: {np.mean(first == truth):.1%}")


def promise(method, dataset):
    """Models of disjoint writers meet the writers after the 200th."""
    names, writers = np.unique([sample.writer for sample in dataset.samples], return_inverse=True)
    strangers = scans_of(dataset, writers >= 200)
    for size, models in ((5, 10), (20, 5), (200, 1)):
        found = []
        for number in range(models):
            model = trained(method, dataset, writers // size == number, show=False)
            named, _, _ = answers_of(model, strangers)
            high = model.card.error_rates.identify["as scanned"].strangers_accepted.high
            found.append((np.mean(named != ""), high))
        shares, highs = np.transpose(found)
        print(
            f"{size} writers, {len(names) - 200} strangers: accepted {shares.mean():.1%} "
            f"({shares.min():.1%} to {shares.max():.1%}); within the interval in "
            f"{np.sum(shares <= highs)} of {models} models",
            flush=True,
        )


MEASURES = {
    "iam": (iam, {"format": "iam", "unit": "sentences"}),
    "icfhr": (icfhr, {"format": "icfhr2012"}),
    "promise": (promise, {"format": "synthetic", "writers": 300, "pages": 3, "words": 4}),
}


def main(name, *words):
    measure, settings = MEASURES[name]
    if name != "promise":
        settings, words = settings | {"path": words[0]}, words[1:]
    params = {key: yaml.safe_load(value) for key, value in (w.split("=") for w in words[1:])}
    reader = READERS[settings["format"]].model_validate(settings)
    with tempfile.TemporaryDirectory() as cache:
        measure(find_method(words[0])(**params), load_dataset(reader, Path(cache)))


if __name__ == "__main__":
    main(*sys.argv[1:])

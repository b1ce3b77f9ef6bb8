"""Synthetic handwriting in the layouts of real datasets."""

from functools import cache
from itertools import product

import cv2

from writerid_bench.data.synthetic import write_word

CVL = "cvl-database-1-1/testset/words/000{w}/000{w}-{p}-0-{n}-well-known.tif"
CERUG = "{part}/Writer010{w}_0{p}-02-line-0-n-{n}-y-32-x-164-h-103-w-80.png"
FIREMAKER = "{part}/4870{w}-side{p}-line-3-n-{n}-y-396-x-692-h-67-w-760.png"
WILLS = "data/batch-1/TestamentsDePoilus_will_AN_00{w}-{p}.jpg"
IAM_IDS = {"words": "00-0", "lines": "0", "sentences": "s00-0"}
IAM_FIELDS = {
    "words": "ok 154 408 768 27 51 NN",
    "lines": "err 154 19 408 746 1661 89",
    "sentences": "0 ok 154 19 408 746 1661 89",
}


@cache
def word(writer=0, page=0, sample=0):
    return write_word("hand", seed=0, writer=writer, page=page, sample=sample)


def write_image(path, writer, page, sample):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), word(writer, page, sample))[1].tobytes())


def write_layout(root, template):
    """3 writers x 2 pages x 4 words. Page 0 is for training and page 1 for testing."""
    for w, p, n in product(range(3), range(2), range(4)):
        write_image(root / template.format(w=w, p=p, n=n, part=("train", "test")[p]), w, p, n)
    return root


def write_manifest(root):
    rows = ["path,writer,page,text"]
    for file in sorted(write_layout(root, "{w}/{p}/{n}.png").rglob("*.png")):
        writer, page, _ = (name := file.relative_to(root)).parts
        rows.append(f"{name},{writer},{page},hand")
    (root / "labels.csv").write_text("\n".join(rows) + "\n")
    return root / "labels.csv"


def write_iam(root, unit="words", texts=("A", "M Ps", "to|stop", ".")):
    """3 writers x 2 forms, with CRLF and comments as distributed."""
    forms, rows = ["# forms"], ["# format: id ...", ""]
    for writer, page in product(range(3), range(2)):
        form = f"a0{writer}-00{page}u"
        forms.append(f"{form} 00{writer} 2 prt 7 5 52 36")
        for number, text in enumerate(texts):
            name = f"{form}-{IAM_IDS[unit]}{number}"
            rows.append(f"{name} {IAM_FIELDS[unit]} {text}")
            write_image(root / unit / form[:3] / form / f"{name}.png", writer, page, number)
    (root / "ascii").mkdir(exist_ok=True)
    for name, lines in (("forms", forms), (unit, rows)):
        (root / "ascii" / f"{name}.txt").write_bytes("\r\n".join(lines).encode())
    return root


def write_icfhr2012(root):
    """3 writers x (2 training + 6 test paragraphs), and one by a stranger, as distributed."""
    rows = ["image_ID,writer,LeaderboardUsage"]
    for writer, paragraph in product((1, 2, 3), (1, 2)):
        write_image(root / f"images/training/00{writer}_{paragraph}.png", writer, paragraph, 0)
    for number, writer in enumerate([0, *[1, 2, 3] * 6], 1):
        write_image(root / f"images/test/{number:03}.png", writer, 3, number)
        rows.append(f"{number},{writer},Public")
    (root / "solution.csv").write_text("\n".join(rows))
    return root


def write_ahawp(root):
    words = ["azan", "mustadhafeen", "abjadiyah", "mehras"]
    for writer, (page, text), repetition in product(range(3), enumerate(words), range(2)):
        folder = root / "isolated_words_per_user" / f"user00{writer}"
        write_image(folder / f"user00{writer}_{text}_00{repetition}.png", writer, page, repetition)
    return root

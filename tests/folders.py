"""Synthetic handwriting in the layouts of real datasets."""

from itertools import product

import cv2

from writerid_bench.data.synthetic import write_word

IAM_FIELDS = {
    "words": "ok 154 408 768 27 51 NN",
    "lines": "err 154 19 408 746 1661 89",
    "sentences": "0 ok 154 19 408 746 1661 89",
}


def write_image(path, writer, page, sample):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = write_word("hand", seed=0, writer=writer, page=page, sample=sample)
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())


def write_iam(root, unit="words", texts=("A", "M Ps", "to|stop", ".")):
    """3 writers x 2 forms, with CRLF and comments as distributed."""
    forms, rows = ["# forms"], ["# format: id ...", ""]
    for writer, page in product(range(3), range(2)):
        form = f"a0{writer}-00{page}u"
        forms.append(f"{form} 00{writer} 2 prt 7 5 52 36")
        for number, text in enumerate(texts):
            rows.append(f"{form}-0{number} {IAM_FIELDS[unit]} {text}")
            write_image(
                root / unit / form[:3] / form / f"{form}-0{number}.png", writer, page, number
            )
    (root / "ascii").mkdir(exist_ok=True)
    for name, lines in (("forms", forms), (unit, rows)):
        (root / "ascii" / f"{name}.txt").write_bytes("\r\n".join(lines).encode())
    return root


def write_ahawp(root):
    words = ["azan", "mustadhafeen", "abjadiyah", "mehras"]
    for writer, (page, word), repetition in product(range(3), enumerate(words), range(2)):
        folder = root / "isolated_words_per_user" / f"user00{writer}"
        write_image(folder / f"user00{writer}_{word}_00{repetition}.png", writer, page, repetition)
    return root

"""The demo, and the quick start line by line."""

import json
import shlex
import signal

import cv2

from tests.end_to_end.program import Study
from tests.inference.exporting import new_page
from tests.manual import blocks

PAGE = "docs/quick-start.md"


def test_the_study_runs_from_a_folder_of_scans_to_an_answer(tmp_path):
    for page in range(3):
        for number, image in enumerate(new_page(writers=4, words=8, page=page)[0]):
            folder = tmp_path / f"scans/writer-{number // 8}/page-{page}"
            folder.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / f"{number}.png"), image)
    cv2.imwrite(str(tmp_path / "questioned.png"), new_page(writers=4)[0][-1])
    (tmp_path / "study.yaml").write_text(*blocks("yaml", PAGE))
    study, said = Study(tmp_path), {}

    for line in "".join(blocks("sh", PAGE)).splitlines():
        words = shlex.split(line)[1:]
        if words == ["run", "study.yaml"]:
            with study.start(*words) as process:
                assert any(each.startswith("[1/") for each in process.stderr)
                process.send_signal(signal.SIGINT)
                process.communicate()
            assert process.returncode == 130
        said.setdefault(words[0], []).append("".join(study.call(*words)))

    dry, resumed, extended = said["run"]
    assert "9 to run" in dry
    assert "Trials: 9 run" not in resumed
    assert "Trials: 3 run, 9 cached" in extended
    assert "writer-3" in said["identify"][0].splitlines()[2]
    (table,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["benchmarks"]
    assert {row["entry"] for row in table["entries"]} == {"style_svm", "texture"}
    assert len(study.results()) == 12


def test_the_demo_runs_both_families_here_with_a_tiny_backbone(tmp_path):
    study = Study(tmp_path)
    study.call(
        "run", "demo", "--set", "methods.1.backbone=test_resnet", "--set", "methods.1.epochs=1"
    )
    assert {row["entry"] for row in study.results()} == {"lda+svm", "encoder"}

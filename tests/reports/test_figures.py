import csv
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pyarrow as pa
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from tests.fitting import SMALL, fill
from tests.folders import write_image, write_layout
from tests.pages import write_page
from writerid_bench.cli import report as command
from writerid_bench.errors import InputError
from writerid_bench.evaluation.metrics import accuracy
from writerid_bench.evaluation.result_rows import result_rows, sample_rows
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.imaging.captures import NO_DPI
from writerid_bench.progress import Progress
from writerid_bench.reports.figures import confusions, handcrafted, report_data, styles, tsne
from writerid_bench.reports.figures.drawing import figure_style, short_label
from writerid_bench.reports.figures.excerpts import excerpt_of
from writerid_bench.reports.figures.headline import Headline
from writerid_bench.reports.figures.mistakes import Mistakes
from writerid_bench.reports.figures.report import Report, best_entry
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.workspace.workspace import Workspace

NAMES = ["$\\x$", "50%_&", "<script>", "_a|b", "غزال"]
SVM = {"method": "style_svm", "styles": "none"}
HANDWRITING = {"confused-writers", "warps", "hinge-surfaces", "lda-styles"}
MEASURES = {"match-curve", "tsne-writers", "tsne-one-word", "tsne-several-words", "lda-mixes"}
MEASURES |= {"feature-histograms", "feature-similarity"}


def awkward_workspace(folder):
    """Its writers, words and entry have awkward names. Only half of a page is its writer's."""
    with (folder / "labels.csv").open("w", encoding="utf-8") as file:
        (rows := csv.writer(file)).writerow(["path", "writer", "page", "text"])
        for w, p, n in np.ndindex(len(NAMES), 4, len(NAMES)):
            write_image(folder / f"{w}{p}{n}.png", w if n % 2 else 9, p, 10 * w + n)
            rows.writerow([f"{w}{p}{n}.png", NAMES[w], p, NAMES[n]])
    fill(
        workspace := Workspace(folder / "workspace"),
        dataset={"format": "manifest", "path": folder / "labels.csv"},
        protocol={"folds": 2},
        test_warp=[{"alpha": 90, "sigma": 5}, {"alpha": 0}],
        methods=[{"method": "style_svm", "name": "<script>", "topics": 2}],
    )
    return workspace


@pytest.fixture
def figures(monkeypatch):
    """Those that get drawn, which are not rendered."""
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda f, file, **_: drawn.append(f) or file.write(b"-"))
    return drawn


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    workspace = awkward_workspace(tmp_path_factory.mktemp("awkward"))
    return Report.of(ReportData(best_entry(workspace)), Progress())


def test_every_figure_is_a_file_and_is_in_the_page(report, tmp_path):
    report.write(tmp_path)
    assert {file.stem for file in tmp_path.glob("*.png")} == HANDWRITING | MEASURES
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count('src="data:image/png') == len(HANDWRITING | MEASURES)
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)
    assert all(f"<bdi>{name}</bdi>" in page for name in ("&lt;script&gt;", "50%_&amp;", "غزال"))


def test_awkward_names_reach_the_plots_as_they_are(report, figures):
    with figure_style():
        list(tsne.several_words(report.data))
    texts = figures[0].findobj(Text)
    assert set(NAMES) <= {text.get_text() for text in texts}
    assert not any(text.get_parse_math() for text in texts)


def test_arabic_is_joined_and_runs_from_the_right():
    def pixels(text):
        with figure_style():
            (figure := Figure((1, 0.5))).text(0.1, 0.3, short_label(text), size=14)
            (canvas := FigureCanvasAgg(figure)).draw()
        return np.asarray(canvas.buffer_rgba())[..., 0] < 128

    # The initial, medial and final forms of these three letters.
    assert np.array_equal(pixels("صخر"), pixels("\ufebb\ufea8\ufeae"))
    upright = np.flatnonzero(pixels("ا  ـــ").sum(axis=0) > 5)  # noqa: RUF001
    assert upright.min() > np.flatnonzero(pixels("ا  ـــ").any(axis=0)).mean()  # noqa: RUF001


def test_the_curve_and_the_confusions_are_those_of_the_clean_samples(report, figures):
    workspace = report.data.sweep_entry.workspace
    clean = [row for row in result_rows(workspace) if not row["test_warp"]["alpha"]]
    samples = list(sample_rows(workspace, clean))
    wrong = [(row["writer"], row["predicted"]) for row in samples if row["rank"] > 1]
    found = report.data.mistakes.pairs
    assert [each.times for each in found] == [wrong.count((c.writer, c.taken_for)) for c in found]
    assert found[0].times == max(map(wrong.count, wrong))
    list(confusions.match_curve(report.data))
    (curve,) = (line for line in figures[0].axes[0].lines if line.get_label() == "clean")
    within = [100 * np.mean([row["rank"] <= rank for row in samples]) for rank in range(1, 6)]
    assert curve.get_ydata() == pytest.approx(within)


@pytest.mark.parametrize(
    ("uri", "allowed", "sent"),
    [(None, False, True), ("http://127.0.0.1:9", False, False), ("http://127.0.0.1:9", True, True)],
)
def test_a_server_gets_handwriting_only_if_asked(uri, allowed, sent, report, tmp_path, monkeypatch):
    got = {}
    monkeypatch.setattr(Report, "of", lambda *_: report)
    monkeypatch.setattr(
        "writerid_bench.tracking.sync.attach_files", lambda files, *_: got.update(files)
    )
    root = report.data.sweep_entry.workspace.root
    command.report(out=tmp_path / "out", tracking_uri=uri, send_handwriting=allowed, workspace=root)
    expected = MEASURES | (HANDWRITING if sent else set())
    assert got.keys() == {f"{name}.png" for name in expected} | {"index.html"}
    assert got["index.html"].count(b"<img") == len(expected)
    assert (tmp_path / "out" / "warps.png").is_file()


def test_what_the_data_or_the_winner_lacks_is_stood_in_for_or_explained(
    workspace, tmp_path, figures
):
    folder = write_layout(tmp_path / "data", "{w}/{p}{n}.png")
    fill(workspace, {0}, dataset={"format": "folder", "path": folder}, methods=[SVM])
    shutil.rmtree(workspace.fits.folder)
    bare = ReportData(best_entry(workspace))
    assert "deleted" in bare.model_error
    draws = (tsne.groups_of_writers, tsne.one_word, tsne.several_words, styles.lda_styles)
    drawn = {p.name: p for d in (*draws, handcrafted.handcrafted_features) for p in d(bare)}
    assert {name: each.caption for name, each in drawn.items() if not each.png} == {
        "tsne-one-word": "There is no figure, since the dataset has no texts.",
        "tsne-several-words": "There is no figure, since writers share no single words, and "
        "pages are unknown.",
    }
    assert "learnt for this figure" in drawn["lda-styles"].caption
    assert "any samples" in drawn["hinge-surfaces"].caption


def test_writers_are_mapped_in_tens_and_large_images_are_rationed(workspace, figures, monkeypatch):
    fill(workspace, {0}, dataset=SMALL | {"writers": 12, "words": 5}, methods=[SVM])
    twelve = ReportData(best_entry(workspace))
    list(tsne.groups_of_writers(twelve))
    assert [len(axes.get_legend().texts) for axes in figures[0].axes] == [10, 2]
    monkeypatch.setitem(report_data.PIXEL_BUDGET, False, 1)
    assert (
        np.bincount(twelve.corpus.writers[twelve.subsample(twelve.all_rows)]).tolist()
        == [report_data.MIN_SAMPLES] * report_data.MIN_WRITERS
    )


def test_the_default_entry_is_chosen_by_validation_and_never_by_test(workspace, monkeypatch):
    methods = [SVM | {"name": "poor", "gamma": 1e4}, SVM | {"name": "good"}]
    record = fill(workspace, methods=methods)
    for trial in record.entries[0].trials():
        result = workspace.result(trial.results[0])
        result = replace(result, ranks=np.ones_like(result.ranks))
        monkeypatch.setitem(workspace._results, trial.results[0], result)
    assert best_entry(workspace).name == "small/good"
    with pytest.raises(InputError, match="no results to report"):
        ReportData(find_entry(workspace, "pen_and_paper"))


def test_an_open_set_report_shows_no_stranger(tmp_path):
    protocol = {"folds": 2, "strangers": 2}
    fill(workspace := Workspace(tmp_path), dataset=SMALL, protocol=protocol, methods=[SVM])
    data = ReportData(best_entry(workspace))
    assert data.all_rows.tolist() == np.union1d(data.fold.fitted, data.fold.test).tolist()
    assert {row for each in tsne._by_page(data) for row in each.rows} <= {*data.all_rows}


def mistakes_of(*rows):
    """From rows of a writer, the writer whom a sample was taken for, and the true one's rank."""
    writers, predicted, ranks = map(list, zip(*rows, strict=True))
    columns = {"writer": writers, "predicted": predicted, "rank": ranks}
    table = pa.table(columns | {"length": ranks, "sample": writers})
    return Mistakes.of([SimpleNamespace(ranks=np.array(ranks), test_table=lambda _: table)])


def test_the_worst_writers_come_first_whatever_their_names():
    near_misses = [(name, "a", 2) for name in "bcdefghij"]
    scattered = [("y", other, 2) for other in "abc"]
    often_tested = [("a", "a", 1)] * 9 + [("a", "b", 2)] * 2
    found = mistakes_of(*near_misses, ("z", "a", 40), *scattered, *often_tested, ("k", "k", 1))
    assert "".join(each.commonest.writer for each in found.writers) == "yzbcdefghija"
    assert [(each.writer, each.times) for each in found.pairs[:2]] == [("a", 2), ("z", 1)]
    assert found.writers_tested == 13


def test_the_page_lists_every_writer_with_a_mistake_and_counts_the_pairs_left_out(
    report, monkeypatch
):
    found = mistakes_of(*((f"w{number}", other, 2) for number in range(11) for other in "ab"))
    monkeypatch.setattr(report.data, "mistakes", found)
    page = report.files()["index.html"].decode()
    assert all(f"<bdi>w{number}</bdi>" in page for number in range(11))
    assert "11 of the 11 tested writers had a mistake" in page
    assert "These are 8 of 22 pairs, and the last ties with 14 more." in page


def test_the_captions_name_their_methods(report):
    captions = {it.name: it.caption for section in report.sections.values() for it in section}
    for name, caption in captions.items():
        assert ("t-SNE of the style embeddings of style_svm" in caption) == ("tsne" in name)
    assert "latent Dirichlet allocation" in captions["lda-styles"]
    assert "cumulative match curve" in captions["match-curve"]


def test_the_headline_has_the_control_and_in_retrieval_map(report, workspace):
    assert not [name for name in Headline.of(report.data).scores if "mAP" in name]
    assert "control top-1</dt>" in report.files()["index.html"].decode()
    protocol = {"split": "writer", "folds": 2}
    record = fill(workspace, dataset=SMALL | {"writers": 8}, protocol=protocol, methods=[SVM])
    data = ReportData(best_entry(workspace))
    scores, rows = Headline.of(data).scores, result_rows(workspace, controls=True)
    for name, entry in (("test", "style_svm"), ("control", record.control.name)):
        own = [row for row in rows if row["entry"] == entry]
        for score, field in (("top-1", "top1"), ("mAP", "map")):
            mean = np.average([row[field] for row in own], weights=[row["n_test"] for row in own])
            assert scores[f"{name} {score}"] == pytest.approx(mean)
    assert accuracy(data.fold_results.results).top1 > scores["control top-1"]
    assert not Headline.of(data).caution
    data.control_results = data.fold_results.results
    assert "The control does as well" in Headline.of(data).caution


def test_an_excerpt_shows_the_writing_and_not_a_stamp_or_the_paper_between():
    writing, page = write_page(lines=5), np.full((2600, 2000), 255, np.uint8)
    page[100:, 100:][: len(writing), : writing.shape[1]] = writing
    for radius in range(40, 200, 20):
        cv2.circle(page, (1500, 2200), radius, 0, 12)
    page[1000:] -= page[1000:] // 255  # Marks the paper below the writing.
    excerpt = excerpt_of(page, NO_DPI, 360, 1000)
    assert excerpt.shape == (360, 1000)
    assert excerpt[-1].max() == 255
    assert np.mean(excerpt < 200) > 0.8 * np.mean(writing < 200)
    assert excerpt_of(np.full((900, 1200), 255, np.uint8), NO_DPI, 360, 1000).shape == (360, 1000)


@pytest.fixture
def single_tests(workspace, tmp_path):
    """Four writers with one test sample each, of the only text that they share."""
    with (tmp_path / "labels.csv").open("w") as file:
        (rows := csv.writer(file)).writerow(["path", "writer", "page", "text", "split"])
        for w, p in np.ndindex(4, 3):
            write_image(tmp_path / f"{w}{p}.png", w, p, 10 * w + p)
            own = (f"own{w}{p}", "train") if p else ("shared", "test")
            rows.writerow([f"{w}{p}.png", w, f"{w}{p}", *own])
    dataset = {"format": "manifest", "path": tmp_path / "labels.csv"}
    fill(workspace, dataset=dataset, protocol={"split": "given"}, methods=[SVM])
    return ReportData(best_entry(workspace))


def test_no_map_has_one_mark_for_a_writer(single_tests, figures):
    (drawn,) = tsne.groups_of_writers(single_tests)
    assert "12 samples by all 4 tested writers" in drawn.caption
    assert "Hollow" in drawn.caption
    assert "pages stand in" in next(tsne.several_words(single_tests)).caption
    nothing = single_tests.fold.test[:0]
    single_tests.fold = replace(single_tests.fold, train=nothing, validation=nothing)
    assert not next(tsne.groups_of_writers(single_tests)).png


def test_the_similarities_have_each_writer_s_own_pair_or_are_left_out(single_tests, figures):
    surfaces, _, _ = handcrafted.handcrafted_features(single_tests)
    assert surfaces.caption.startswith("One text")
    panel = figures[-1].axes[0]
    assert "".join(label.get_text() for label in panel.get_xticklabels()) == "00112233"
    assert len(panel.patches) == 8
    single_tests.all_rows = single_tests.fold.test
    assert not list(handcrafted.handcrafted_features(single_tests))[-1].png

import cv2
import numpy as np
import pytest

from tests.folders import word
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.outlines import within_outlines
from writerid_bench.data.readers.own import Folder

WIDTH, HEIGHT = 600, 400
LINE, OTHER = (50, 40, 300, 100), (250, 260, 300, 100)
"""Left, top, width and height."""
PAPER = np.tile(np.linspace(170, 230, WIDTH), (HEIGHT, 1))


def area(box):
    return np.s_[box[1] : box[1] + box[3], box[0] : box[0] + box[2]]


def page(writer=0):
    """Two words on unevenly lit paper, inside a black border."""
    image = PAPER.copy()
    for number, box in enumerate((LINE, OTHER)):
        ink = cv2.resize(word(writer, 0, number), box[2:])
        image[area(box)] *= (ink / np.median(ink)).clip(0, 1)
    image[:, :15] = 0
    return image.astype(np.uint8)


def corners(box, scale=1):
    left, top, width, height = np.multiply(box, scale)
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


def alto(label="StampZone", scale=1, size=(WIDTH, HEIGHT), *, polygons=True):
    def line(box):
        if not polygons:
            return '<TextLine HPOS="{}" VPOS="{}" WIDTH="{}" HEIGHT="{}"/>'.format(*box)
        points = " ".join(f"{x} {y}" for x, y in corners(box, scale))
        return f'<TextLine><Shape><Polygon POINTS="{points}"/></Shape></TextLine>'

    return f"""<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">
        <Tags><OtherTag ID="T" LABEL="{label}"/></Tags><Layout>
        <Page WIDTH="{size[0] * scale}" HEIGHT="{size[1] * scale}"><PrintSpace>
        <TextBlock>{line(LINE) * 2}</TextBlock><TextBlock TAGREFS="T">{line(OTHER)}</TextBlock>
        </PrintSpace></Page></Layout></alto>"""


def page_xml(region="", line=""):
    first, second = (" ".join(f"{x},{y}" for x, y in corners(box)) for box in (LINE, OTHER))
    return f"""<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
        <Page imageWidth="{WIDTH}" imageHeight="{HEIGHT}">
        <TextRegion><TextLine><Coords points="{first}"/></TextLine></TextRegion>
        <TextRegion {region}><TextLine {line}><Coords points="{second}"/></TextLine></TextRegion>
        </Page></PcGts>"""


@pytest.fixture
def outlined(tmp_path):
    def apply(xml, image=None, place="a.xml"):
        for folder in (tmp_path / "scans", (file := tmp_path / "scans" / place).parent):
            folder.mkdir(exist_ok=True)
        file.write_text(xml)
        return within_outlines(page() if image is None else image, tmp_path / "scans/a.png")

    return apply


@pytest.mark.parametrize(
    "xml",
    [
        alto(),
        alto(scale=0.25),
        alto("CustomZone:printed", polygons=False),
        page_xml(region='custom="readingOrder {index:1;} structure {type:stamp;}"'),
        page_xml(line='production="typewritten"'),
    ],
    ids=range(5),
)
def test_only_handwritten_lines_stay_and_no_edge_appears(outlined, xml):
    kept = outlined(xml)
    assert np.array_equal(kept[area(LINE)], page()[area(LINE)])
    paper = kept.astype(np.float32)
    paper[area((48, 38, 304, 104))] = np.nan
    assert np.nanmin(paper) > 165
    assert max(np.nanmax(np.abs(np.diff(paper, axis=axis))) for axis in (0, 1)) <= 2


@pytest.mark.parametrize(
    "xml",
    [alto("MainZone"), page_xml(), page_xml(line='production="handwritten-printscript"')],
    ids=range(3),
)
def test_lines_of_other_types_stay(outlined, xml):
    assert np.array_equal(outlined(xml)[area(OTHER)], page()[area(OTHER)])


def test_a_negative_is_filled_with_its_own_paper(outlined):
    assert outlined(alto(), ~page())[area(OTHER)].max() < 90


@pytest.mark.parametrize("place", ["a.XML", "alto/a.xml", "page/a.xml", "../page/a.xml"])
def test_the_xml_is_found_where_exporters_put_it(outlined, place):
    assert outlined(alto(), place=place)[:, :15].min() > 165


@pytest.mark.parametrize("xml", ["<annotation/>", "<alto/>", "<PcGts><Page/></PcGts>"])
def test_xml_without_text_lines_changes_nothing(outlined, xml):
    assert outlined(xml, image := page()) is image


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        (alto()[:300], "is malformed"),
        ("", "is malformed"),
        ('<!DOCTYPE alto [<!ENTITY a "b">]><alto>&a;</alto>', "declares entities"),
        (alto().replace('"50 40', '"nan 40'), "not finite"),
        (alto().replace('"50 40', '"50'), "x without a y"),
        (alto(size=(HEIGHT, WIDTH)), "on its side"),
        (alto().replace("<TextBlock>", '<TextBlock TAGREFS="T">'), "no handwriting"),
    ],
    ids=range(7),
)
def test_xml_that_cannot_serve_is_named(outlined, xml, reason):
    with pytest.raises(UnusableImage, match=rf"a\.xml .*{reason}.*export it again"):
        outlined(xml)


@pytest.fixture
def load(tmp_path):
    for writer in range(3):
        (tmp_path / f"data/{writer}").mkdir(parents=True)
        cv2.imwrite(str(tmp_path / f"data/{writer}/a.png"), page(writer))
    return lambda **keys: load_dataset(Folder(path=tmp_path / "data", **keys), tmp_path / "cache")


def test_a_dataset_follows_its_xml_unless_it_is_told_not_to(load, tmp_path):
    whole, xml = load(), tmp_path / "data/0/a.xml"
    xml.write_text(alto())
    first = load()
    assert "their ALTO or PAGE files: 1." in first.notes[0]
    assert np.array_equal(first.sample_hashes, whole.sample_hashes)
    xml.write_text(alto("MainZone"))
    assert len({whole.fingerprint, first.fingerprint, load().fingerprint}) == 3
    xml.write_text("<alto>")
    (skipped,) = load().skipped
    assert (skipped.path, skipped.reason[:18]) == ("0/a.png", "a.xml is malformed")
    assert load(outlines=False).fingerprint == whole.fingerprint


def test_a_near_copy_is_found_though_only_its_original_has_outlines(load, tmp_path):
    (tmp_path / "data/0/a.xml").write_text(alto())
    cv2.imwrite(str(tmp_path / "data/0/copy.jpg"), page())
    assert [[s.name for s in group] for group in load().near_copies] == [["0/a.png", "0/copy.jpg"]]

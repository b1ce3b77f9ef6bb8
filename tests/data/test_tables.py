from datetime import date
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from writerid_bench.data.manifest import Columns, read_manifest
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError

HEADER = ["path", "writer", "page", "text"]
ROWS = [["a.png", 7.0, date(1914, 8, 2), True], ["b.png", 7, None, None]]
SAMPLES = [Sample("a.png", "7", "1914-08-02", "TRUE"), Sample("b.png", "7")]


@pytest.fixture
def workbook(tmp_path):
    def saved(merge=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merge:
            sheet.merge_cells(cells)
        book.save(tmp_path / "labels.XLSX")
        return tmp_path / "labels.XLSX"

    return saved


@pytest.fixture
def parquet(tmp_path):
    def saved(**columns):
        pq.write_table(pa.table(columns), tmp_path / "labels.parquet")
        return tmp_path / "labels.parquet"

    return saved


def test_a_workbook_with_a_title_a_margin_and_a_cover_sheet_reads_as_a_clean_table(workbook):
    rows = [["Scans"], [], *([None, *row] for row in [HEADER, *ROWS])]
    file = workbook(Cover=[["Wills"]], Labels=rows, merge=["A1:E1"])
    samples, notes = read_manifest(file)
    assert samples == SAMPLES
    assert "read the sheet Labels, and not Cover" in notes[0]
    assert "1 of 2 rows have no page" in notes[1]


def test_an_opendocument_spreadsheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in (["path", "writer"], ["a.png", "007"])
    )
    with ZipFile(tmp_path / "labels.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Labels">{rows}</table:table>')
    assert read_manifest(tmp_path / "labels.ods")[0] == [Sample("a.png", "007")]


def test_a_merged_cell_labels_every_row_that_it_spans(workbook):
    file = workbook(Labels=[HEADER, ["a.png", "007", 1], ["b.png"]], merge=["B2:B3", "C2:C3"])
    assert read_manifest(file)[0] == [Sample("a.png", "007", "1"), Sample("b.png", "007", "1")]


def test_of_two_sheets_with_images_one_must_be_chosen(workbook):
    file = workbook(Old=[HEADER, ["c.png", 1]], New=[HEADER, *ROWS])
    with pytest.raises(InputError, match=r"'Old' and 'New'.*dataset\.sheet"):
        read_manifest(file)
    assert read_manifest(file, Columns(), "New")[0] == SAMPLES
    with pytest.raises(InputError, match="are: Old, New"):
        read_manifest(file, Columns(), "Newer")


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        ("#N/A", "#N/A, a spreadsheet's error"),
        ("=A2", "formula that was never calculated"),
        (date(2024, 3, 1), "date or time 2024-03-01"),
        (12345678901234567.0, "loses an id's digits"),
    ],
)
def test_a_cell_that_is_no_writer_is_refused_with_its_row(workbook, writer, message):
    with pytest.raises(InputError, match=f"sheet 'Labels', row 3: .*{message}"):
        read_manifest(workbook(Labels=[[], HEADER, ["a.png", writer]]))


@pytest.mark.parametrize("seven", [7, 7.0, "7", Decimal("7.00")])
def test_parquet_reads_as_a_clean_table(parquet, seven):
    columns = dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))
    assert (
        read_manifest(parquet(**columns | {"writer": [seven] * 2, "box": [[1], []]}))[0] == SAMPLES
    )


def test_parquet_cells_that_are_no_labels_are_refused(parquet):
    with pytest.raises(InputError, match="row 2: the writer is empty"):
        read_manifest(parquet(path=["a.png", "b.png"], writer=[1.0, float("nan")]))
    with pytest.raises(InputError, match="image holds binary or nested data"):
        read_manifest(parquet(image=[{"bytes": b"\0", "path": "a.png"}], writer=[1]))


def test_a_file_that_is_cut_short_is_refused(workbook, parquet):
    for file in (workbook(Labels=[HEADER]), parquet(path=["a.png"])):
        file.write_bytes(file.read_bytes()[:200])
        with pytest.raises(InputError, match=f"Cannot read {file} as"):
            read_manifest(file)

from itertools import combinations_with_replacement

import pytest

from writerid_bench.cli.output import print_csv
from writerid_bench.data.manifest import Columns, read_manifest
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError

CLEAN = "path,writer,page,text,split\na/1.png,007,1,NA,train\nb/é.png,7,1,null,test\n"
SAMPLES = [
    Sample("a/1.png", "007", "1", "NA", ("train",)),
    Sample("b/é.png", "7", "1", "null", ("test",)),
]


@pytest.fixture
def read(tmp_path):
    def saved_and_read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "labels.csv")[0]

    return saved_and_read


AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": f"\ufeff{CLEAN}",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("path,writer", ' "Path",WRITER '),
    "title": f'My "scans, 2024; path\n\n{CLEAN}',
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "other columns": CLEAN.replace("\n", ",note\n"),
    "backslashes": CLEAN.replace("a/", ".\\a\\"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "spellings": CLEAN.replace("train", "Training").replace("test", "TEST"),
    "spelt-out parts": CLEAN.replace("train", "train_data").replace("test", "Test Set"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "usual names": CLEAN.replace(CLEAN.split()[0], "file_name,writer_id,page_id,transcription,set"),
    "spaced names": CLEAN.replace(CLEAN.split()[0], "Image Path,Scribe,Page No.,Word,Subset"),
    "camel case": CLEAN.replace(CLEAN.split()[0], "image,authorID,FormId,gtText,Partition"),
    "two joined": CLEAN.replace("b/", "path,writer,page,text,split\nb/"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_manifest_as_people_save_it_reads_as_a_clean_one(read, text):
    assert read(text) == SAMPLES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\na.png,1", "no header with the columns path and writer"),
        ("file,label\na.png,1", "file, label is sure to mean the writer.*dataset.columns"),
        ("file,author,scribe\na.png,1,2", "both author and scribe could give the writer"),
        ("path,writer,set\na.png,1,test\nb.png,1,tset", "line 3: set is 'tset'"),
        ("path,writer\na.png,1.23457E+15", "loses an id's digits"),
        ("path,writer\na.png,???? ??", "digits or letters"),
        ("path,writer\na.png,7\nb.png,7.0", "line 3: the writer 7.0 is written 7 further up"),
        ("path,writer,page\na.png,7,1\nb.png,7,\uff11", "line 3: the page . is written 1"),
        ("\n", "is empty"),
        ("path,writer\n", "no rows"),
        ("path,writer,Writer\na.png,1,2", "line 1: two columns are named writer"),
        ("path,writer,split,fold_0\na.png,1,test,test", "both split and fold_0"),
        ("path,writer,fold_1\na.png,1,test", "not fold_1"),
        ("Title\npath,writer\n\na.png,", "line 4: the writer is empty"),
        ("path,writer,text\na.png,1,one, two", "line 2: this row has 4 cells"),
        ("path,writer,page\na.png,1", "line 2: this row has 2 cells"),
        ("path,writer,split\na.png,1,holdout", "line 2: split is 'holdout'"),
        ("path,writer\na.png,1\n./a.png,2", "line 3: a.png has other labels on line 2"),
        ('path\twriter\ttext\na.png\t1\t"\nb.png\t1\t"\n', "line 2: a cell's quotes"),
        ('path,writer,text\na.png,1,"so', "line 2: a cell's quotes"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


NAMES = ["Müller", "Möller", "José", "Šárka", "Zoë", "Þórður", "Ìñàki", "€uro", "„groß“", "João"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("rows", [2, 200])
def test_names_are_exact_in_each_of_excels_encodings(read, encoding, rows):
    for pair in combinations_with_replacement(NAMES, 2):
        writers = [pair[row % 2] for row in range(rows)]
        text = "path;writer\r\n" + "".join(f"{n}.png;{w}\r\n" for n, w in enumerate(writers))
        assert [each.writer for each in read(text, encoding)] == writers


@pytest.mark.parametrize(
    "writers",
    [
        "Иванов".encode("cp1251"),
        "محمد".encode("cp1256"),
        "王伟".encode("gbk"),
        "Müller".encode() + "\nb.png,Müller".encode("cp1252"),
        b"PK\x03\x04\0\0",
    ],
)
def test_other_and_mixed_encodings_are_refused(read, writers):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read("path,writer\na.png," + writers.decode("latin-1"), "latin-1")


def test_a_reading_as_windows_1252_is_shown(tmp_path):
    (file := tmp_path / "labels.csv").write_bytes("path,writer\na.png,Dvořák".encode("cp1250"))
    (note,) = read_manifest(file)[1]
    assert "Windows-1252, which gives 'Dvoøák'" in note


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "#NV", "#¡VALOR!", "#ЗНАЧ!", "#NOM?", "Err:502"])
@pytest.mark.parametrize("column", ["path", "writer", "page", "split"])
def test_an_error_cell_is_no_label(read, column, cell):
    row = {"path": "a.png", "writer": "1", "page": "1", "split": "test"} | {column: cell}
    with pytest.raises(InputError, match=f"line 2: {column} is .*a spreadsheet's error"):
        read(f"{','.join(row)}\n{','.join(row.values())}")


def test_a_hash_alone_makes_no_error_cell(read):
    samples = read("path,writer,text,note\na.png,#1,#yes!,#N/A\nb.png,#AB,#,#REF!")
    assert [(each.writer, each.text) for each in samples] == [("#1", "#yes!"), ("#AB", "#")]


@pytest.mark.parametrize(
    ("header", "columns", "labels", "unused"),
    [
        ("path,writer,writer_id,page_id", {}, ("b", "d", None), "writer_id"),
        ("file,scribe,set,label", {}, ("b", None, None), "set, label"),
        (
            "file,author,scribe,folio",
            {"writer": "Scribe", "page": None},
            ("c", None, None),
            "author, folio",
        ),
        (
            "Bild,text,writer,x",
            {"path": "Bild", "writer": "text", "text": "x"},
            ("b", None, "d"),
            "writer",
        ),
    ],
)
def test_columns_are_chosen_and_the_rest_are_named(tmp_path, header, columns, labels, unused):
    (file := tmp_path / "labels.csv").write_text(f"{header}\na,b,c,d")
    samples, notes = read_manifest(file, Columns(**columns))
    assert samples == [Sample("a", *labels)]
    assert f"not used: {unused}." in notes[-1]


def test_a_chosen_column_must_exist(tmp_path):
    (file := tmp_path / "labels.csv").write_text(CLEAN)
    with pytest.raises(InputError, match=r"columns\.page is 'leaf', but the columns are path, wr"):
        read_manifest(file, Columns(page="leaf"))


def test_a_no_break_space_makes_no_second_writer(read):
    assert {each.writer for each in read("path,writer\na,Jo Lee\nb,Jo\xa0Lee")} == {"Jo Lee"}


def test_our_own_csv_loads_with_the_same_samples(read, capsys):
    texts = ["=1+1", "-ing", "-", "'s", '"', "a,b;c", "two\nlines", None]
    samples = [
        Sample(f"-{number}.png", "@x", None, text, ("validation", None))
        for number, text in enumerate(texts)
    ]
    fields = ["path", "writer", "page", "text", "fold_0", "fold_1"]
    rows = [(each.name, each.writer, each.page, each.text, *each.parts) for each in samples]
    print_csv(fields, (dict(zip(fields, row, strict=True)) for row in rows))
    assert read(capsys.readouterr().out) == samples


@pytest.mark.parametrize(
    "table",
    [
        "image_id,file_name,writer_id,writer_name,phase\n1,a.png,7,Jo,test",
        "file_name,file_path,author,Writer No.,Usage\nb,a.png,Homer,7,Test",
        "path,writer,set,subset\na.png,7,letters,test",
    ],
)
def test_the_surest_of_several_usual_columns_is_read(read, table):
    assert read(table) == [Sample("a.png", "7", parts=("test",))]

import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.manual import ROOT
from writerid_bench import __version__


def test_the_wheel_holds_the_ready_sweeps_and_all_other_data(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    package = ROOT / "harness/writerid_bench"
    data = [each for each in package.rglob("*.*") if "__pycache__" not in each.parts]
    data += package.glob("config/ready/*")
    with zipfile.ZipFile(wheel) as files:
        for file in data:
            assert files.read(file.relative_to(package.parent).as_posix()) == file.read_bytes()
        assert any(name.endswith("licenses/LICENSE") for name in files.namelist())


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()

import shutil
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


def wheel_contents(checkout, out):
    (wheel,) = WheelBuilder(str(checkout)).build(directory=str(out), versions=["standard"])
    with zipfile.ZipFile(wheel) as files:
        return {name: files.read(name) for name in files.namelist()}


def test_a_checkout_without_symbolic_links_builds_the_same_wheel(tmp_path):
    checkout = tmp_path / "checkout"
    for folder in ("harness", "search_spaces", "benchmarks"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, checkout / folder, symlinks=True, ignore=ignored)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, checkout)
    # Git with core.symlinks=false writes each link as a text file that holds its target.
    for link in [path for path in checkout.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))

    contents = wheel_contents(checkout, tmp_path / "without")
    assert contents == wheel_contents(ROOT, tmp_path / "with")
    benchmarks = {name for name in contents if "/protocols/benchmarks/" in name}
    assert len(benchmarks) == len(list(ROOT.glob("benchmarks/*.yaml")))


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()

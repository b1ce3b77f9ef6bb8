"""Finding the files that a manifest's paths mean, when they are not quite as written."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from writerid_bench.data.paths import IMAGE_FILE, files_in, images_among, portable_name
from writerid_bench.data.samples import Sample, Skipped, part_named

PAGE_NUMBER = re.compile(r"#\d+$")
ANCHOR = re.compile(r"/+(?:[^/]+/)?|[A-Za-z]:/")
"""The start of an absolute path: its top folder, its server or its drive."""
ROOT_HINT = "set dataset.root to the folder that the paths start from"


def find_files(
    listed: Sequence[Sample], folder: Path
) -> tuple[list[Sample], list[Skipped], list[str]]:
    """Return the samples under their files' names, the ambiguous ones, and notes for the user."""
    written = _relative_to(folder, [sample.name for sample in listed])
    matches = _matches(written, folder)
    if not any(matches.values()):
        reason = f"no such file in or below {folder}; check the extension, or {ROOT_HINT}"
        return [], [Skipped(sample.name, reason) for sample in listed], []
    claims = Counter(files[0] for files in matches.values() if len(files) == 1)
    samples, skipped, moved, missing = [], [], [], []
    for sample in listed:
        file, *others = matches[sample.name] or [written[sample.name]]
        name = portable_name(file)
        guessed = name != portable_name(written[sample.name])
        if others:
            reason = f"could be {name} or {portable_name(others[0])}; give its whole path"
            skipped.append(Skipped(sample.name, f"{reason}, or set dataset.root"))
        elif guessed and claims[file] > 1:
            skipped.append(Skipped(sample.name, f"no such file; {name} fits another row"))
        else:
            samples.append(replace(sample, name=name, file=file))
            if guessed:
                moved.append(f"{sample.name} as {name}")
            elif not matches[sample.name]:
                missing.append(sample.name)
    notes = []
    if moved:
        notes.append(f"{len(moved):,} files were found under another path, such as {moved[0]}.")
    if 2 * len(missing) > len(listed):
        notes.append(f"{len(missing):,} paths name no file in {folder}; {ROOT_HINT}.")
    return samples, skipped, notes


def _relative_to(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Map each name to itself or, if it is absolute, to its path from `folder`."""
    relative = cache(lambda parent: Path(os.path.relpath(os.path.realpath(parent), folder)))
    return {
        name: (relative(path.parent) / path.name).as_posix() if path.is_absolute() else name
        for name, path in zip(names, map(Path, names), strict=True)
    }


def _matches(written: dict[str, str], folder: Path) -> dict[str, list[str]]:
    """Return the files that each listed name could mean, keeping a page number such as `#2`."""
    find = _file_finder(folder)
    matches = {name: find(file) for name, file in written.items()}
    groups = defaultdict(list)
    for name in written:
        anchor = ANCHOR.match(name)
        groups[anchor[0] if anchor else "/" in name].append(name)
    # Where other paths of its form are right, a file is just missing. Its namesake in another
    # folder could be a thumbnail, or another writer's.
    if lost := [names for names in groups.values() if not any(map(matches.get, names))]:
        endings = _by_ending(images_among(files_in(folder)))
        for names in lost:
            # Only the folders that all these paths share may be dropped from them.
            start = posixpath.commonpath([posixpath.dirname(name) for name in names])
            shared = len(start.split("/")) + names[0].startswith("//")
            for name in names:
                path, page = _without_page(name)
                tried = (endings.get(end.casefold()) for end in _endings(path)[: shared + 1])
                files = (f for f in next(filter(None, tried), []) if not _in_other_part(path, f))
                matches[name] = [file + page for file in islice(files, 2)]
    return matches


def _in_other_part(path: str, file: str) -> bool:
    """Whether two paths lie in different parts of a split, as `train/0.png` and `test/0.png`."""
    folders = (reversed(each.split("/")[:-1]) for each in (path, file))
    differing = next((pair for pair in zip(*folders, strict=False) if pair[0] != pair[1]), ())
    return len(set(map(part_named, differing)) - {None}) > 1


def _file_finder(folder: Path) -> Callable[[str], list[str]]:
    """Return a search for a path as it is written, or else but for letter case and extension."""

    @cache
    def entries(parent: str) -> dict[str, list[str]]:
        found = _by_ending(sorted(each.name for each in (folder / parent).glob("*")))
        return {end: [posixpath.join(parent, x) for x in names] for end, names in found.items()}

    @cache
    def spellings(path: str, exists: Callable[[Path], bool]) -> list[str]:
        if exists(folder / path):
            return [path]
        parent, last = posixpath.split(path)
        parents = spellings(parent, os.path.isdir) if last else []
        key = portable_name(last).casefold()
        alike = [x for each in parents for x in entries(each).get(key, ()) if exists(folder / x)]
        return [each for each in alike if portable_name(each) == portable_name(path)] or alike

    def find(name: str) -> list[str]:
        path, page = _without_page(name)
        with_page = [each + page for each in spellings(path, os.path.isfile)] if page else []
        return with_page or spellings(name, os.path.isfile)

    return find


def _by_ending(files: Iterable[str]) -> dict[str, list[str]]:
    """Index files by each ending of their path, in lower case, with and without extension."""
    index = defaultdict(list)
    for file in files:
        for ending in _endings(portable_name(file).casefold()):
            for key in {ending, IMAGE_FILE.sub("", ending)}:
                index[key].append(file)
    return index


def _endings(path: str) -> list[str]:
    """Return `a/b/c`, `b/c` and `c` for `a/b/c`."""
    steps = path.split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]


def _without_page(name: str) -> tuple[str, str]:
    path = PAGE_NUMBER.sub("", name)
    return path, name[len(path) :]

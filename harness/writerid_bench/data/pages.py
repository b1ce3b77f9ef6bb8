"""Making a sample of each page of a PDF or a multi-page TIFF."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from writerid_bench.data.image_files import count_pages
from writerid_bench.data.names import PAGED_SUFFIXES, file_finder, page_name, split_page_name
from writerid_bench.data.samples import Sample


def split_into_pages(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Replaces each file of several pages by its pages. The samples stay in order of name."""
    find = file_finder(folder)
    by_name = {sample.name: _with_named_page(sample, folder, find) for sample in samples}
    for sample in list(by_name.values()):
        file = sample.file or sample.name
        if sample.page_in_file is not None or not file.lower().endswith(PAGED_SUFFIXES):
            continue
        if (count := count_pages(f"{folder}/{file}")) > 1:
            del by_name[sample.name]
            for number in range(1, count + 1):
                name = page_name(sample.name, number)
                # The file's text is not that of each page, and a page's own row says more.
                page = replace(sample, name=name, text=None, file=file, page_in_file=number)
                by_name.setdefault(name, page)
    return _with_page_ids([by_name[name] for name in sorted(by_name)])


def _with_named_page(sample: Sample, folder: Path, find: Callable[[str], str]) -> Sample:
    """Points a sample such as `a.pdf#2` at its file and page, unless a file has that very name."""
    file, number = split_page_name(sample.name)
    if number is None or (folder / (sample.file or sample.name)).exists():
        return sample
    return replace(sample, file=find(file), page_in_file=number)


def _with_page_ids(samples: list[Sample]) -> list[Sample]:
    """Uses a page's name as its page id, where that leaves no other sample without one."""
    if any(sample.page for sample in samples):
        return [
            replace(each, page=each.name) if each.page_in_file and not each.page else each
            for each in samples
        ]
    # Other images may be words cut from one sheet. And page ids would make the default split
    # pass over the dataset's own.
    only_documents = all(
        not each.parts and (each.page_in_file or each.name.lower().endswith(PAGED_SUFFIXES))
        for each in samples
    )
    if only_documents and 2 * sum(bool(each.page_in_file) for each in samples) >= len(samples):
        return [replace(each, page=each.name) for each in samples]
    return samples

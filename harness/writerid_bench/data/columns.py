"""Decides which column of a manifest holds the path, writer, page, text and split."""

import re
from collections.abc import Callable, Sequence

from writerid_bench.errors import InputError
from writerid_bench.settings import Settings

REQUIRED = ("path", "writer")
# These match a column's name in lower case, without spaces or punctuation.
ID = "(ids?|no|nr|num|number|name|code|label|idx|index)?"
SYNONYMS = {
    "path": "(image|img|scan)?(file)?(path|name)(?<!^name)|(image|img|scan)(file|id)?|file(id)?"
    "|fname|fpath|(rel|relative|full|abs)path",
    "writer": f"(writer|author|scribe|copyist|person|participant|user|individual|signer){ID}"
    "|(subject|hand)(id|no|nr|number|code)|wid",
    "page": f"(page|folio){ID}|(form|sheet|doc|document)(id|no|nr|number|name)?",
    "text": "transcript(ion)?|(gt|groundtruth|line|word)text|word|sentence",
    "split": "(data|dataset)?(set|subset|split|partition)(?<!^dataset)(name)?"
    "|train(val)?test(split)?|phase|stage|usage|mode",
}
SUREST = {"path": [".*path", ".*(file|name)"], "writer": ["writer(id|no|nr|num|number)"]}
"""Synonyms that win over the others, the surest first: `file_path`, `file_name`, `image_id`."""
FOLD = re.compile(r"fold(\d+)")


class Columns(Settings):
    """The manifest's own name for each column. `null` says that no column has that role."""

    path: str = "auto"
    writer: str = "auto"
    page: str | None = "auto"
    text: str | None = "auto"
    split: str | None = "auto"

    def candidates(self, role: str, header: Sequence[str]) -> list[int]:
        """Returns the columns that could have a role. The role's own name wins over synonyms."""
        names = [_plain(name) for name in header]
        chosen = {key: name and _plain(name) for key, name in self if name != "auto"}
        if role in chosen:
            return [index for index, name in enumerate(names) if name and name == chosen[role]]
        free = {index: name for index, name in enumerate(names) if name not in chosen.values()}
        own = [index for index, name in free.items() if name == role]
        if role == "split":
            own += [index for index, name in free.items() if FOLD.fullmatch(name)]
        alike = [index for index, name in free.items() if re.fullmatch(SYNONYMS[role], name)]
        ranks = ([i for i in alike if re.fullmatch(x, names[i])] for x in SUREST.get(role, ()))
        return own or next(filter(None, ranks), alike)

    def find(
        self, header: Sequence[str], where: str, gives_a_split: Callable[[int], bool]
    ) -> dict[str, list[int]]:
        """Returns each role's column, if it has one. The split has a column for each fold."""
        found = {role: self.candidates(role, header) for role in SYNONYMS}
        for role, indices in found.items():
            if role == "split" and self.split == "auto":
                indices = found[role] = list(filter(gives_a_split, indices))
            names = [header[index] for index in indices]
            if not names and (role in REQUIRED or getattr(self, role) not in ("auto", None)):
                raise InputError(f"{where}: {self._lacking(role, header)}")
            folds = {int(m[1]): i for i in indices if (m := FOLD.fullmatch(_plain(header[i])))}
            if role == "split" and self.split == "auto" and folds and len(folds) == len(indices):
                if sorted(folds) != list(range(len(folds))):
                    listed = ", ".join(names)
                    raise InputError(
                        f"{where}: number the folds fold_0, fold_1 and so on, not {listed}."
                    )
                found[role] = [folds[number] for number in sorted(folds)]
            elif len(set(map(_plain, names))) > 1:
                raise InputError(
                    f"{where}: both {names[0]} and {names[1]} could give the {role}. Remove one, "
                    f"or choose one with `dataset.columns: {{{role}: {names[0]}}}`."
                )
            elif len(names) > 1:
                raise InputError(
                    f"{where}: two columns are named {names[0]}. Rename or remove one."
                )
        return found

    def _lacking(self, role: str, header: Sequence[str]) -> str:
        listed = ", ".join(filter(None, header))[:300]
        if (name := getattr(self, role)) != "auto":
            return f"dataset.columns.{role} is '{name}', but the columns are {listed}. Correct it."
        return (
            f"there is no header with the columns path and writer. None of the names {listed} is "
            f"sure to mean the {role}. Name that column {role}, or say which it is with "
            f"`dataset.columns: {{{role}: NAME}}`. Separate columns by commas, semicolons or tabs."
        )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name

"""The `embed` command, which writes a vector for each image to a Parquet file."""

from pathlib import Path
from typing import Annotated

import typer

from writerid_bench.cli.identify import Images, ModelFolder, report_problems
from writerid_bench.cli.options import OwnMethod, UnusedWorkspace
from writerid_bench.cli.output import print_line
from writerid_bench.cli.progress_display import progress_display
from writerid_bench.files import DEFAULT_WORKSPACE, expanded_path


def embed(
    model: ModelFolder,
    images: Images,
    out: Annotated[Path, typer.Option(metavar="FILE.parquet", help="The Parquet file to write.")],
    own_method: OwnMethod = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Write an embedding of each image to a Parquet file.

    Use the embeddings to group or search unlabelled pages by their writer.
    """
    from writerid_bench.inference.embedding_file import refuse_unusable, write_embeddings
    from writerid_bench.inference.storage import read_model

    refuse_unusable(file := expanded_path(out))
    with progress_display() as progress:
        embeddings = read_model(model, own_method).embed(images, progress=progress)
    write_embeddings(embeddings, file)
    print_line(out)
    report_problems(embeddings, len(embeddings))

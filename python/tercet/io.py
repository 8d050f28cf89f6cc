"""Reading and writing files, and pictures of matrices."""

from typing import Literal, TypedDict

from tercet._core import io as _compiled
from tercet._core.io import *  # noqa: F403
from tercet.typing import DeviceLike, DTypeLike

__all__ = ["LoadOptions"]
__all__ += _compiled.__all__


class LoadOptions(TypedDict, total=False):
    """The keywords of `load`. A message that asks for `--skip-rows` means `skip_rows`.

    Attributes:
        format: The format of a sparse result.
        zero_based: A Matrix Market file's indices start at 0.
        one_based: An edge list's nodes start at 1.
        member: The file or array to read from an archive.
        kind: Whether rows of numbers are a table or a graph's edges.
        delimiter: The character between cells.
        decimal: The decimal mark, "." or ",".
        skip_rows: Lines at the start of the file that are not read.
        skip_columns: Cells at the start of each row that are not read.
    """

    dtype: DTypeLike | None
    device: DeviceLike | None
    format: Literal["csr", "csc", "coo", "bsr", "blocked_ell"]
    zero_based: bool
    one_based: bool
    member: str | None
    kind: Literal["auto", "table", "edges"]
    delimiter: str | None
    decimal: str | None
    skip_rows: int | None
    skip_columns: int | None

"""A file's rows as typed columns, before anything is decided about their meaning."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from mlgcn.data.matrix import DenseOrSparse
from mlgcn.data.options import spelled
from mlgcn.errors import InputError, listing, quote
from mlgcn.portable.spelling import fold

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csc_array

# The columns of a sheet with no header are called column1, column2 and so on.
UNNAMED_COLUMN = "column"
# Inference treats any number of equal cells from three up alike.
_ENOUGH_ZEROS = 3


class ColumnError(InputError):
    """A refusal that leaving out one `column` avoids. `problem` does not name the file."""

    column: str
    problem: str


class Words(NamedTuple):
    """A dictionary-encoded column. Row i holds `distinct[codes[i]]`, and a blank is ""."""

    distinct: Sequence[str]
    codes: np.ndarray

    def at(self, row: int) -> str:
        """Returns the string of one row."""
        return self.distinct[self.codes[row]]

    def map(self, values: Sequence[object] | np.ndarray) -> np.ndarray:
        """Returns each row's value, [n, ...], given the value of each distinct string."""
        return np.asarray(values)[self.codes]

    def tolist(self) -> list[str]:
        """Returns the string of each row."""
        return [self.distinct[code] for code in self.codes.tolist()]

    def counts(self) -> np.ndarray:
        """Returns how many rows hold each distinct string."""
        return np.bincount(self.map(np.arange(len(self.distinct))), minlength=len(self.distinct))


@dataclasses.dataclass(frozen=True, eq=False)
class NumberColumn:
    """Cells that the format stores as numbers: `values` [n], of any real type; NaN is missing."""

    name: str
    values: np.ndarray

    @functools.cached_property
    def words(self) -> Words:
        distinct, codes = np.unique(self.values, return_inverse=True)
        texts = ["" if v != v else repr(float(v)).removesuffix(".0") for v in distinct.tolist()]
        return Words(texts, codes.astype(np.min_scalar_type(len(texts))))

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, values=self.values[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class CategoryColumn:
    """Cells from a list that the file declares: `codes` [n] index it, and are -1 where missing."""

    name: str
    categories: tuple[str, ...]
    codes: np.ndarray

    @property
    def words(self) -> Words:
        return Words((*self.categories, ""), self.codes)

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, codes=self.codes[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class StringColumn:
    """Cells as strings, which may later be parsed as numbers.

    Attributes:
        name: The column's name.
        cells: Strings [n], with no nulls and no space around them.
        delimiter: What the reader joined the items with, if the cells were lists.
    """

    name: str
    cells: "pa.Array"
    delimiter: str | None = None

    @functools.cached_property
    def sample(self) -> list[str]:
        """The first 20 non-blank cells, passed through `fold`. It is far cheaper than `words`."""
        import pyarrow.compute as pc  # Slow to import, and formats without text never need it.

        if not all(first := self.cells[:20].to_pylist()):
            first = self.cells.filter(pc.binary_length(self.cells).cast("bool"))[:20].to_pylist()
        return list(map(fold, first))

    @functools.cached_property
    def words(self) -> Words:
        encoded = self.cells.dictionary_encode()
        return Words(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, cells=self.cells.take(rows))


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class SparseColumn:
    """A column of a sparse matrix. It is only a view, so a table can have very many.

    Attributes:
        name: The column's name.
        matrix: Float64 [n, any], with no cell stored twice; NaN is missing.
        position: Which of its columns this is.
        categories: The list that its values index, if the file declares one.
    """

    name: str
    matrix: "csc_array"
    position: int
    categories: tuple[str, ...] | None = None

    @property
    def stored_count(self) -> int:
        return int(self.matrix.indptr[self.position + 1] - self.matrix.indptr[self.position])

    @property
    def words(self) -> Words:
        return self.expanded().words

    def expanded(self) -> NumberColumn | CategoryColumn:
        """Returns the column in dense form, with all n cells."""
        values = np.zeros(self.matrix.shape[0])
        values[self.matrix.indices[self._span]] = self.matrix.data[self._span]
        return self._holding(values)

    def abridged(self) -> NumberColumn | CategoryColumn:
        """Returns a short dense column of the stored cells and a few of the zeros."""
        stored = self.matrix.data[self._span]
        zeros = np.zeros(min(self.matrix.shape[0] - len(stored), _ENOUGH_ZEROS))
        return self._holding(np.concatenate([stored, zeros]))

    @property
    def _span(self) -> slice:
        return slice(self.matrix.indptr[self.position], self.matrix.indptr[self.position + 1])

    def _holding(self, values: np.ndarray) -> NumberColumn | CategoryColumn:
        if self.categories is None:
            return NumberColumn(self.name, values)
        return category_column(self.name, self.categories, values)


Column = NumberColumn | CategoryColumn | StringColumn | SparseColumn


class SchemaColumns(NamedTuple):
    """A table's column for each of a schema's `features` and for its `id`.

    Numbers are parsed, and `mark_evidence` is what decided a doubtful decimal mark.
    """

    features: Sequence[Column]
    id: Column | None
    mark_evidence: tuple[bool, ...] = ()


def expanded(column: Column) -> NumberColumn | CategoryColumn | StringColumn:
    """Returns the column in dense form, with all n cells."""
    return column.expanded() if isinstance(column, SparseColumn) else column


def abridged(column: Column) -> NumberColumn | CategoryColumn | StringColumn:
    """Returns enough of a column's cells to tell which values it has, and which of them repeat."""
    return column.abridged() if isinstance(column, SparseColumn) else column


def sample(column: Column) -> list[str]:
    """Returns the `sample` of a column of strings, and nothing for any other column."""
    return column.sample if isinstance(column, StringColumn) else []


def holds_numbers(column: Column) -> bool:
    """Returns whether the format stores the cells as numbers."""
    if isinstance(column, SparseColumn):
        return column.categories is None
    return isinstance(column, NumberColumn)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """A file's rows.

    Attributes:
        path: What messages call the file.
        columns: Its columns, in order.
        row_numbers: [n], where each row is in the file, counted from 1.
        declared_labels: The columns that the file itself marks as labels.
        named: Whether the file names its columns. If not, the reader made the names up.
        open_ended: Whether a column that the file never mentions is zero, as in LIBSVM files.
        separator: What separates the cells, in delimited text. It hints at the decimal mark.
        declared_ids: The columns that the file itself marks as identifiers.
        label_fault: Why the labels that the file marks cannot be used, if they cannot.
        faults: Why some columns cannot be read, by name. They must be left out.
        skipped: A description of each part of the file that gave no column, by name.
        expansions: The columns into which each matrix, vector or hierarchy was expanded.
        is_test: [n], True for test rows, if the file keeps them apart from training rows.
        absent_is_blank: Whether a column that the file never mentions is blank, as in JSON.
        implied: The options that the format itself settles, such as which column is the text.
        folder: Where the file is. Paths in its cells are relative to this.
    """

    path: str
    columns: Sequence[Column]
    row_numbers: np.ndarray
    declared_labels: tuple[str, ...] = ()
    named: bool = True
    open_ended: bool = False
    separator: str | None = None
    declared_ids: tuple[str, ...] = ()
    label_fault: str | None = None
    faults: Mapping[str, str] = dataclasses.field(default_factory=dict)
    skipped: Mapping[str, str] = dataclasses.field(default_factory=dict)
    expansions: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    is_test: np.ndarray | None = None
    absent_is_blank: bool = False
    implied: Mapping[str, str] = dataclasses.field(default_factory=dict)
    folder: Path = Path()

    def __post_init__(self) -> None:
        if not len(self.row_numbers):
            raise self.error("holds no rows of data")
        check_unique_names(self.path, self.names)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """Returns the column of that name, or else the only one that differs in case or spacing."""
        if name in self._by_name:
            return self._by_name[name]
        alike = self._by_folded_name.get(fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def find_all(self, names: Iterable[str]) -> tuple[list[Column], list[str]]:
        """Returns the columns with these names, and the names that have no column."""
        found = {name: self.find(name) for name in names}
        # A column `a` must not also stand in for a missing column `A`.
        uses = collections.Counter(found.values())
        missing = [name for name, c in found.items() if not c or (c.name != name and uses[c] > 1)]
        return [column for column in found.values() if column], missing

    def require(self, name: str, option: str) -> Column:
        """Returns the column that the user named in `option`, such as "tags"."""
        if (column := self.find(name)) is None:
            raise self.no_column(name, option)
        return column

    def columns_or_zeros(self, names: Sequence[str]) -> list[Column]:
        """Returns these columns of an `open_ended` table, with zeros for any that it lacks."""
        return [self.find(c.name) or c for c in zero_columns(names, len(self.row_numbers))]

    def take(self, rows: np.ndarray) -> Self:
        """Returns the table of the rows at those positions."""
        matrices = {id(c.matrix): c.matrix for c in self.columns if isinstance(c, SparseColumn)}
        taken = {key: matrix[rows] for key, matrix in matrices.items()}
        return dataclasses.replace(
            self,
            columns=[
                SparseColumn(c.name, taken[id(c.matrix)], c.position, c.categories)
                if isinstance(c, SparseColumn)
                else c.take(rows)
                for c in self.columns
            ],
            row_numbers=self.row_numbers[rows],
            is_test=None if self.is_test is None else self.is_test[rows],
        )

    def check_columns(self, unused: Collection[str], advice: str = "") -> None:
        """Refuses a column that cannot be read, unless it is `unused`."""
        for name, fault in self.faults.items():
            if name not in unused:
                raise self.column_error(name, fault + advice)

    def no_column(self, name: str, option: str) -> InputError:
        """Returns the error for a name in `option` that matches no column."""
        problem = f"has no column {quote(name)} for {spelled(option)}"
        if name in self.skipped:
            return self.error(f"{problem}; that is {self.skipped[name]}")
        if holders := [each for each, what in self.skipped.items() if f".{name}'" in what]:
            return self.error(f"{problem}; perhaps {quote(f'{holders[0]}.{name}')}")
        if name in self.expansions:
            return self.error(
                f"{problem}; that is several columns, which {spelled('labels')} accepts"
            )
        problem += f"; its columns are {listing([*self.names, *self.skipped], most=12)}"
        if self.separator and any(heading.count(" ") > 2 for heading in self.names):
            problem += "; if it has no header, call them column1, column2 and so on"
        return self.error(problem)

    def error(self, problem: str) -> InputError:
        """Returns the error for a problem with the whole file."""
        return InputError(f"{self.path}: {problem}")

    def column_error(self, name: str, problem: str) -> ColumnError:
        """Returns the error for a problem with one column."""
        error = ColumnError(f"{self.path}: {problem}")
        error.column, error.problem = name, problem
        return error

    def check_cells(self, column: Column, wrong: np.ndarray, problem: str) -> None:
        """Refuses the first cell that the mask `wrong` [n] marks, if it marks any."""
        if not wrong.any():
            return
        row = int(np.argmax(wrong))
        cell = column.words.at(row)
        if isinstance(column, StringColumn) and column.delimiter:
            cell = cell.replace(column.delimiter, ", ")
        place = f"row {self.row_numbers[row]}, column {quote(column.name)}"
        raise self.column_error(column.name, f"{place}: {quote(cell)} {problem}")

    @functools.cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        groups = collections.defaultdict(list)
        for column in self.columns:
            groups[fold(column.name)].append(column)
        return groups


def check_unique_names(path: str, names: Sequence[str]) -> None:
    """Refuses columns that share a name."""
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise InputError(f"{path}: more than one column is named {listing(repeated)}; rename them")


def number_columns(names: Sequence[str], matrix: DenseOrSparse) -> list[Column]:
    """Returns the columns of `matrix` [n, len(names)], without copying a dense one."""
    if isinstance(matrix, np.ndarray):
        return [NumberColumn(name, values) for name, values in zip(names, matrix.T, strict=True)]
    shared = matrix.tocsc().astype(float, copy=False)
    return [SparseColumn(name, shared, j) for j, name in enumerate(names)]


def zero_columns(names: Sequence[str], rows: int) -> list[Column]:
    """Returns columns that hold nothing but 0."""
    from scipy.sparse import csc_array

    return number_columns(names, csc_array((rows, len(names))))


def category_column(name: str, categories: tuple[str, ...], values: np.ndarray) -> CategoryColumn:
    """Returns the column whose `values` [n] are positions in `categories`, or NaN if missing."""
    codes = np.where(np.isnan(values), -1, values).astype(np.min_scalar_type(-len(categories) - 1))
    return CategoryColumn(name, categories, codes)

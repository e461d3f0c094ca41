"""A new kind of column needs a transformer, a row in TRANSFORMERS and an option, and no more."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import mlgcn
from mlgcn.data import Schema, load_rows, options
from mlgcn.data.loading import load_training_rows
from mlgcn.data.source import Source
from mlgcn.features.preprocessor import TRANSFORMERS
from mlgcn.features.transformer import Transformer

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


@dataclasses.dataclass(frozen=True)
class FileSizes(Transformer):
    """Turns paths into the sizes of their files, relative to the `largest` in training."""

    largest: np.ndarray

    option, block, view = "files", "paths", "numbers"
    description = "file sizes"

    @classmethod
    def read_cells(cls, cells, folder):
        return np.vectorize(lambda cell: cell and str(folder / cell), otypes=[object])(cells)

    @classmethod
    def fit(cls, cells, settings):
        fitted = cls(sizes(cells).max(axis=0))
        return fitted, fitted.apply(cells)

    def apply(self, cells):
        return sizes(cells) / self.largest

    @property
    def width(self):
        return len(self.largest)

    def blank_row(self):
        return np.full((1, self.width), "", object)

    def to_arrays(self):
        return {"largest": self.largest}

    @classmethod
    def from_arrays(cls, arrays):
        return cls(arrays["largest"])


def sizes(paths):
    return np.vectorize(lambda path: Path(path).stat().st_size if path else 0, "f")(paths)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(options.Options):
    files: str | None = None


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(TRANSFORMERS, "file_sizes", FileSizes)
    monkeypatch.setitem(options.RAW_FLAGS, "files", "columns of paths")


@pytest.fixture
def table(tmp_path):
    """Returns a CSV file of 30 rows, whose tag says whether the file that they name is large."""
    lines = ["scan,age,note,part,tags"]
    for i in range(30):
        (tmp_path / f"{i}.bin").write_bytes(bytes(100 + i if i % 2 else i))
        part, tag = "test" if i < 6 else "train", "large" if i % 2 else "small"
        lines.append(f"{i}.bin,{i % 5},note {i % 3},{part},{tag}")
    (path := tmp_path / "scans.csv").write_text("\n".join(lines))
    return path


def load(path, **given):
    return load_training_rows(Source(path, Options(tags="tags", files="sc*", **given)))


def test_it_goes_from_a_file_through_a_fit_a_save_and_a_load(table, tmp_path):
    data = load(table, ignore="note,part")
    assert list(data.x.by_name) == ["numbers", "paths"]
    assert data.x.paths[:2, 0].tolist() == [str(tmp_path / "0.bin"), str(tmp_path / "1.bin")]
    assert ("scan", "feature", "files") in data.columns

    model = mlgcn.make_classifier("br").fit(data.x, data.y)
    np.testing.assert_array_equal(model.predict(data.x), data.y)
    mlgcn.save(model, tmp_path / "model.npz")
    loaded = mlgcn.load(tmp_path / "model.npz")

    (new := tmp_path / "new.csv").write_text("AGE,scan\n0,0.bin\n1,1.bin\n")
    rows = load_rows(new, loaded.schema_)
    np.testing.assert_allclose(loaded.predict_proba(rows.x), model.predict_proba(data.x[:2]))


def test_it_can_stand_beside_text_and_in_a_split(table):
    data = load(table, text="note", split_column="part")
    assert data.feature_names == ["age", "note", "scan"]
    test = data.x[data.standard_test]
    assert [Path(path).name for path in test.paths[:, 0]] == [f"{i}.bin" for i in range(6)]
    assert test.texts[:, 0].tolist() == ["note 0", "note 1", "note 2"] * 2


def test_the_hash_covers_its_cells(table):
    before = load(table).sha256()
    table.write_text(table.read_text().replace("29.bin", "27.bin"))
    assert load(table).sha256() != before


def test_a_release_without_the_kind_refuses_its_schema(table, monkeypatch):
    schema = load(table).schema
    assert Schema.from_json(schema.to_json()) == schema
    monkeypatch.delitem(TRANSFORMERS, "file_sizes")
    with pytest.raises(mlgcn.InputError, match="malformed"):
        Schema.from_json(schema.to_json())

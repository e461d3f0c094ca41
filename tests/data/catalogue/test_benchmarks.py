import collections
import csv
import functools
import hashlib
import http.server
import subprocess
import sys
import threading
import types
from xml.etree import ElementTree

import numpy as np
import pooch
import pytest
import scipy.io

from mlgcn.data import catalogue, load_dataset
from mlgcn.data.catalogue import download
from mlgcn.errors import InputError, Notice

TINY = "@relation t\n@attribute a real\n@attribute b {0,1}\n@data\n1.5,0\n2.5,1\n"


def test_yeast_needs_no_files(tmp_path):
    data = load_dataset("yeast", data_dir=tmp_path)
    assert (data.x.shape, data.y.shape) == ((2417, 103), (2417, 14))
    assert (data.x.dtype, data.y.dtype) == (np.float64, np.float32)
    assert data.x[0, 0] == 0.004168
    assert data.y.sum() == 10241
    assert data.standard_test.tolist() == [True] * 917 + [False] * 1500


def test_yeast_imports_no_heavy_library():
    heavy = {"pandas", "scipy", "sklearn", "jax", "arff", "pooch", "openpyxl", "pyarrow", "PIL"}
    code = "import sys, mlgcn.data; mlgcn.data.load_dataset('yeast'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(modules)


def test_bundled_yeast_equals_mulans(data_dir):
    assert load_dataset("yeast").sha256() == load_dataset(data_dir / "yeast.arff").sha256()


def test_hash_follows_the_values(write):
    texts = ("a,b\n1,0\n2,1\n", "c;d\n1,0;no\n2,0;yes\n", "a,b\n1,0\n3,1\n", "a,b\n1,1\n2,0\n")
    first, respelled, *changed = (load_dataset(write(text), labels=-1).sha256() for text in texts)
    assert first == respelled
    assert first not in changed


# Stored runs are known by these hashes, so a name's rows and their order must never change.
HASHES = {
    "emotions": "6ac55eee49d6",
    "scene": "b36ad2ce86f9",
    "water_quality": "b62d37dede7d",
    "birds": "b3392cea9be1",
    "cal500": "ca21f3ed8cdf",
    "enron": "43b8077aa6e0",
    "flags": "cbf70d5acd85",
    "genbase": "0bc62103df1b",
    "medical": "e18acf15aab5",
    "tmc2007": "cbcbfed62c44",
}


@pytest.mark.parametrize(
    ("name", "n", "d", "c", "per_row", "test_rows"),
    [
        ("emotions", 593, 72, 6, 1.868, 202),
        ("scene", 2407, 294, 6, 1.074, 1196),
        ("water_quality", 1060, 16, 14, 5.073, 0),
        ("birds", 645, 259 + 12, 19, 654 / 645, 323),
        ("cal500", 502, 68, 174, 26.044, 0),
        ("enron", 1702, 1001, 53, 5750 / 1702, 579),
        ("flags", 194, 15 + 6 + 4 + 10 + 8, 7, 3.392, 65),
        ("genbase", 662, 1185, 27, 1.252, 199),
        ("medical", 978, 1449, 45, 1218 / 978, 645),
        pytest.param("tmc2007", 28596, 500, 22, 2.158, 0, marks=pytest.mark.slow),
        ("bibtex", 7395, 1836, 159, 2.402, 2515),
        ("corel5k", 5000, 499, 374, 17610 / 5000, 500),
        ("arts", 5000, 462, 26, 8180 / 5000, 0),
        ("recreation", 5000, 606, 22, 7116 / 5000, 3000),
        ("science", 5000, 743, 40, 7253 / 5000, 0),
        ("slashdot", 3782, 1079, 22, 4450 / 3782, 0),
        ("languagelog", 1459, 1004, 75, 1722 / 1459, 0),
        ("rcv1", 6000, 944, 101, 17278 / 6000, 0),
        ("stackex_chess", 1675, 585, 227, 4039 / 1675, 0),
        ("20ng", 19300, 1006, 20, 19857 / 19300, 0),
        pytest.param("delicious", 16105, 500, 983, 19.020, 3185, marks=pytest.mark.slow),
        pytest.param("imdb", 120919, 1001, 28, 2.000, 0, marks=pytest.mark.slow),
    ],
)
def test_benchmarks_have_their_published_sizes(data_dir, name, n, d, c, per_row, test_rows):
    data = load_dataset(name, data_dir=data_dir)
    assert (data.name, data.x.shape, data.y.shape) == (name, (n, d), (n, c))
    assert data.y.sum() / n == pytest.approx(per_row, abs=5e-4)
    assert np.isfinite(data.x).all()
    assert data.standard_test.sum() == test_rows if test_rows else data.standard_test is None
    if name in HASHES:
        assert data.sha256().startswith(HASHES[name])
    if name in ("scene", "birds", "bibtex", "corel5k", "delicious", "recreation"):
        assert data.standard_test[-test_rows:].all()
    if name in ("bibtex", "corel5k", "delicious"):
        xml = ElementTree.parse(data_dir / f"{name.replace('corel', 'Corel')}.xml")
        names = {label.get("name").replace("\\'", "'") for label in xml.getroot()}
        assert names == set(data.label_names)
    if name in ("emotions", "flags", "enron", "medical", "genbase"):
        check_listed_split(data, data_dir)
    if name == "genbase":
        assert data.ids[:2] == ["O00060", "O00139"]
        assert data.x[1, :6].tolist() == [0, 0, 0, 0, 1, 0]


def test_a_matlab_benchmark_is_turned_and_its_minus_ones_are_zeros(data_dir):
    stored = scipy.io.loadmat(data_dir / "recreation.mat")
    data = load_dataset("recreation", data_dir=data_dir)
    np.testing.assert_array_equal(data.x[data.standard_test], stored["test_data"])
    np.testing.assert_array_equal(data.y[~data.standard_test], stored["train_target"].T == 1)


def test_the_listed_split_of_yeast_holds_the_rows_of_mulans_parts(data_dir):
    check_listed_split(load_dataset("yeast"), data_dir)


def check_listed_split(data, data_dir):
    def lines(file):
        text = (data_dir / f"{file}.arff").read_text().replace(", ", ",")
        return [line for line in map(str.strip, text.splitlines()) if line and line[0] not in "@%"]

    name, is_test = data.name, data.standard_test
    whole = np.array(lines(name), object)
    assert sorted(whole[is_test]) == sorted(lines(f"{name}-test"))
    ours, theirs = map(collections.Counter, (whole[~is_test], lines(f"{name}-train")))
    differences = [[line[:6] for line in extra] for extra in (ours - theirs, theirs - ours)]
    # Mulan's parts of genbase share one protein and omit another.
    assert differences == ([["O88658"], ["Q9XEL8"]] if name == "genbase" else [[], []])


def test_urls_and_hashes_are_the_published_ones(data_dir):
    with (data_dir / "sources.tsv").open() as file:
        published = {row["url"]: row["sha256"] for row in csv.DictReader(file, delimiter="\t")}
    for benchmark in catalogue.BENCHMARKS.values():
        assert benchmark.files.items() <= published.items()


def test_mistyped_name_lists_the_valid_ones(refusal):
    assert "did you mean 'yeast'" in refusal("yeats")
    assert "water_quality" in refusal("nothing")


def test_options_for_files_are_not_ignored(refusal):
    assert "comes with its labels" in refusal("yeast", labels=3)


class Handler(http.server.SimpleHTTPRequestHandler):
    """Answers with the server's `refusals`, each a status and its headers, and then with files."""

    def do_GET(self):
        if not self.server.refusals:
            return super().do_GET()
        status, headers = self.server.refusals.pop(0)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        return self.end_headers()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a tiny file on this machine in place of the catalogue's `image`."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/tiny.arff").write_text(TINY)
    handler = functools.partial(Handler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        httpd.url = f"http://127.0.0.1:{httpd.server_port}/tiny.arff"
        httpd.refusals, httpd.waits = [], []
        clock = types.SimpleNamespace(sleep=httpd.waits.append, time=lambda: 0)
        monkeypatch.setattr(download, "time", clock)
        tiny = catalogue.Benchmark({httpd.url: hashlib.sha256(TINY.encode()).hexdigest()}, -1)
        monkeypatch.setitem(catalogue.BENCHMARKS, "image", tiny)
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("MLGCN_DATA", raising=False)
        yield httpd
        httpd.shutdown()


def test_a_file_is_downloaded_once(server, tmp_path):
    with pytest.warns(Notice, match="downloading tiny.arff"):
        assert load_dataset("image").x.tolist() == [[1.5], [2.5]]
    (tmp_path / "site/tiny.arff").unlink()
    assert load_dataset("image").y.tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("refusals", "waits"),
    [
        ([(429, {"Retry-After": "7"})], [7]),
        ([(503, {"Retry-After": "Thu, 01 Jan 1970 00:00:09 GMT"})], [9]),
        ([(500, {}), (200, {"Content-Length": "99"}), (429, {"Retry-After": "soon"})], [1, 2, 4]),
    ],
)
def test_a_failure_that_may_pass_is_tried_again(server, refusals, waits):
    server.refusals += refusals
    with pytest.warns(Notice, match=f"HTTP {refusals[0][0]} .*trying again in {waits[0]} s"):
        assert len(load_dataset("image").x) == 2
    assert server.waits == waits


@pytest.mark.parametrize(
    ("refusals", "cause"),
    [
        ([(404, {})], "HTTP 404 Not Found"),
        ([(429, {"Retry-After": "3600"})], "HTTP 429 Too Many Requests, .* wait of 3,600 s"),
        ([(502, {})] * 4, "HTTP 502 Bad Gateway"),
    ],
)
def test_a_lasting_failure_gives_its_status(server, refusals, cause):
    server.refusals += refusals
    with pytest.raises(InputError, match=cause):
        load_dataset("image")
    assert len(server.waits) == len(refusals) - 1


def test_a_changed_download_is_refused_and_not_kept(server, tmp_path):
    (tmp_path / "site/tiny.arff").write_text(TINY + "3.5,1\n")
    with pytest.raises(InputError, match="SHA-256"):
        load_dataset("image")
    assert not list((tmp_path / "cache").iterdir())


def test_offline_message_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as caught:
        load_dataset("image", data_dir=tmp_path)
    assert str(caught.value).startswith("tiny.arff: could not be downloaded")
    assert str(caught.value).endswith(f"{server.url} and put it in {tmp_path}")


def test_the_environments_folder_comes_first_and_is_verified(server, write, tmp_path, monkeypatch):
    monkeypatch.setenv("MLGCN_DATA", str(tmp_path))
    write(TINY, "tiny.arff")
    assert len(load_dataset("image").x) == 2
    assert not (tmp_path / "cache").exists()
    write(TINY + "3.5,1\n", "tiny.arff")
    with pytest.raises(InputError, match="SHA-256 differs"):
        load_dataset("image")

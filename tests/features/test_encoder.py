import json
import os
import pickle
import shutil
import sys
from unittest import mock

import numpy as np
import pytest

import mlgcn
from mlgcn.cli.main import main
from mlgcn.features import encoder as encoders
from mlgcn.features.encoder import Encoder
from mlgcn.portable.tagger import Tagger

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def forget():
    encoders._load.cache_clear()
    encoders._probes.cache_clear()


def ones(model, texts, prompt):
    return np.ones((len(texts), 384))


def test_a_missing_extra_is_one_line_that_says_what_to_install():
    with (
        mock.patch.dict(sys.modules, sentence_transformers=None),
        pytest.raises(mlgcn.InputError, match=r"^[^\n]*mlgcn\[encoder\][^\n]*$"),
    ):
        Encoder.find(NAME)


@pytest.mark.slow
def test_an_encoder_from_the_hub_to_a_folder_that_moves_and_changes(
    make_tickets, tmp_path, monkeypatch, capsys
):
    # One test, since each process that runs a part of it takes seconds to import torch.
    library = pytest.importorskip("sentence_transformers", reason="needs the extra `encoder`")
    monkeypatch.chdir(tmp_path)
    encoder, texts = Encoder.find(NAME), ["my parcel is late", "", "where is my package"]
    assert (len(encoder.revision), encoder.width) == (40, 384)
    with mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
        assert Encoder.find(NAME) == encoder
    by_hand = library.SentenceTransformer(NAME)
    found = encoder.embed(np.array(texts, object))
    np.testing.assert_allclose(found[::2], by_hand.encode(texts[::2]), atol=1e-5)
    assert not found[1].any()
    prompted = Encoder.find(f"{NAME}@{encoder.revision}", "query: ")
    expected = by_hand.encode([f"query: {texts[0]}"])
    np.testing.assert_allclose(prompted.embed(np.array(texts[:1], object)), expected, atol=1e-5)
    assert (prompted.revision, prompted.is_like(encoder)) == (encoder.revision, False)

    many = np.array([f"text {number}" for number in range(300)], object)
    for platforms, moves in {"": ["cuda", "cpu"], "cpu": []}.items():
        with (
            mock.patch.dict(os.environ, JAX_PLATFORMS=platforms),
            mock.patch.dict(os.environ, MLGCN_CACHE_MB="0"),
            mock.patch("torch.accelerator.current_accelerator", return_value="cuda"),
            mock.patch.object(encoders, "_load") as load,
            mock.patch.object(encoders, "TEXT", encoders.TEXT._replace(encode=ones)),
        ):
            encoder._replace(probes=()).embed(many)
        assert [call.args[0] for call in load.return_value.to.call_args_list] == moves

    by_hand.save("first")
    tickets = make_tickets(60)
    tickets.to_csv("train.csv", index=False)
    flags = ["--tags=tags", "--text=text", "--encoder=first", "--model=m.npz", "--method=br:C=100"]
    kind = library.SentenceTransformer
    with mock.patch.object(kind, "encode", autospec=True, side_effect=kind.encode) as encode:
        assert main(["fit", "train.csv", *flags, "--threshold=micro_f1"]) == 0
        assert main(["predict", "train.csv", "--model=m.npz", "--out=first.csv"]) == 0
    embedded = [text for call in encode.mock_calls for text in call.args[1]]
    assert sorted(text for text in embedded if text not in encoders.PROBES) == sorted(
        tickets["text"]
    )
    forget()
    pickled = pickle.dumps(mlgcn.load("m.npz"))
    assert str(tmp_path).encode() not in pickled + (tmp_path / "m.npz").read_bytes()
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).encoder == str(tmp_path / "first")
    monkeypatch.chdir(tmp_path)
    scores = mlgcn.load("m.npz").predict_proba(tickets)

    def refusal(*more):
        forget()
        capsys.readouterr()
        assert main(["predict", "train.csv", "--model=m.npz", "--out=p.csv", *more]) == 1
        return capsys.readouterr().err.splitlines()[-1]

    shutil.move("first", "second")
    assert "is gone" in refusal()
    moved = pickle.loads(pickled).set_params(encoder="second")
    np.testing.assert_allclose(moved.predict_proba(tickets), scores)
    for place in ("second", NAME):
        found = mlgcn.load("m.npz", encoder=place).predict_proba(tickets)
        np.testing.assert_allclose(found, scores, atol=1e-5)

    # Without its list of modules, the library builds an encoder that reads more of a long text.
    shutil.copytree("second", "bare", ignore=shutil.ignore_patterns("modules.json", "sentence_*"))
    tokenizer = json.loads((tmp_path / "bare/tokenizer_config.json").read_text())
    (tmp_path / "bare/tokenizer_config.json").write_text(
        json.dumps(tokenizer | {"model_max_length": 512})
    )
    assert "is not the one" in refusal("--encoder=bare")
    bare = Encoder.find("bare")
    with pytest.raises(mlgcn.InputError, match="no longer embeds text as it did"):
        bare._replace(probes=encoder.probes).embed(np.array(texts, object))

    modules = json.loads((tmp_path / "second/modules.json").read_text())
    modules[0]["type"] = "own_code.Module"
    (tmp_path / "second/modules.json").write_text(json.dumps(modules))
    (tmp_path / "second/own_code.py").write_text("open('ran', 'w')\nclass Module: pass")
    assert "never runs" in refusal("--encoder=second")
    assert not (tmp_path / "ran").exists()
    assert "has changed" in refusal()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
@pytest.mark.parametrize("in_folder", [False, True])
def test_an_export_embeds_as_its_model_does_and_says_what_it_needs(
    make_tickets, tmp_path, in_folder
):
    library = pytest.importorskip("sentence_transformers", reason="needs the extra `encoder`")
    if in_folder:
        library.SentenceTransformer(NAME).save(str(tmp_path / "private"))
    rows, encoder = make_tickets(60), str(tmp_path / "private") if in_folder else NAME
    model = mlgcn.make_classifier("br", text="text", encoder=encoder)
    mlgcn.export(model.fit(rows[["text", "days"]], rows["tags"]), folder := tmp_path / "tagger")
    new = [{"text": "where is my package", "days": 3}, {"text": None, "days": 25}]
    expected = model.predict_proba(new)

    shutil.rmtree(tmp_path / "private", ignore_errors=True)
    np.testing.assert_allclose(Tagger(folder).predict_proba(new), expected, atol=1e-5)
    assert "**also sentence-transformers**" in (folder / "README.md").read_text()
    assert "sentence-transformers" in (folder / "pyproject.toml").read_text()
    assert str(tmp_path) not in (folder / "tagger.json").read_text()

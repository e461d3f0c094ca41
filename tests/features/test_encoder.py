import json
import shutil
import sys
from unittest import mock

import numpy as np
import pytest

import mlgcn
from mlgcn.cli.main import main
from mlgcn.features import encoder as encoders
from mlgcn.features.encoder import Encoder

NAME = "sentence-transformers/all-MiniLM-L6-v2"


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

    by_hand.save("first")
    tickets = make_tickets(60)
    tickets.to_csv("train.csv", index=False)
    flags = ["--tags=tags", "--text=text", "--encoder=first", "--model=m.npz", "--method=br:C=100"]
    kind = library.SentenceTransformer
    with mock.patch.object(kind, "encode", autospec=True, side_effect=kind.encode) as encode:
        assert main(["fit", "train.csv", *flags, "--threshold=micro_f1"]) == 0
    assert sorted(t for call in encode.mock_calls for t in call.args[1]) == sorted(tickets["text"])
    scores = mlgcn.load("m.npz").predict_proba(tickets)

    def refusal(*more):
        encoders._load.cache_clear()
        capsys.readouterr()
        assert main(["predict", "train.csv", "--model=m.npz", "--out=p.csv", *more]) == 1
        return capsys.readouterr().err.splitlines()[-1]

    shutil.move("first", "second")
    assert "is gone" in refusal()
    np.testing.assert_allclose(mlgcn.load("m.npz", encoder="second").predict_proba(tickets), scores)

    modules = json.loads((tmp_path / "second/modules.json").read_text())
    modules[0]["type"] = "own_code.Module"
    (tmp_path / "second/modules.json").write_text(json.dumps(modules))
    (tmp_path / "second/own_code.py").write_text("open('ran', 'w')\nclass Module: pass")
    assert "never runs" in refusal("--encoder=second")
    assert not (tmp_path / "ran").exists()
    shutil.move("second", "first")
    assert "has changed" in refusal()
    assert "is not the one" in refusal(f"--encoder={NAME}")

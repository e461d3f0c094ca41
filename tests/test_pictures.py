"""A column of pictures, through the commands, the estimators and the runner."""

import json
import pickle
import shutil
import stat
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mlgcn
from experiments.main import main as run_experiment
from mlgcn.cli.main import main
from mlgcn.features import encoder as encoders
from mlgcn.portable import image_encoder
from mlgcn.portable.tagger import Tagger
from tests.pictures import album, scene

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")
READ = ["album/labels.csv", "--tags=tags", "--images=file"]
FIT = ["fit", *READ, "--method=br", "--model=m.npz"]
PREDICT = ["predict", "album/photos/", "--model=m.npz", "--out=tagged.csv"]
ENCODER = "facebook/dinov2-small"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return album(tmp_path / "album")


def tagged():
    return pd.read_csv("tagged.csv", index_col="file")


def test_a_model_of_pictures_tags_a_folder_and_holds_no_path(table, capsys):
    assert main(FIT) == 0
    assert "--image_encoder=" in capsys.readouterr().out
    with np.load("m.npz") as model:
        assert not any(b"my shot" in model[name].tobytes() for name in model)
    Path("album/photos/notes.txt").write_text("no picture")
    Path("album/photos/._my shot 00.png").write_text("what macOS leaves")
    assert main(PREDICT) == 0
    found = tagged()["tags"].str.split(";").map(set)
    assert found.to_dict() == dict(
        zip(table["file"], table["tags"].str.split(";").map(set), strict=True)
    )
    assert main(["evaluate", "album/labels.csv", "--model=m.npz"]) == 0


def test_a_missing_picture_is_named_before_any_fit(capsys):
    Path("album/photos/my shot 07.JPG").unlink()
    assert main(FIT) == 1
    assert "my shot 07.JPG' is missing" in capsys.readouterr().err
    assert not Path("m.npz").exists()


def test_a_column_of_paths_that_is_not_named_gets_advice(table, capsys):
    assert main(["fit", *READ[:2], "--model=m.npz"]) == 1
    assert "--images" in capsys.readouterr().err
    with pytest.warns(mlgcn.Notice, match="paths of pictures.*--images"):
        mlgcn.load_dataset(table.assign(size=np.arange(60) % 7), tags="tags")


def test_an_estimator_takes_pictures_beside_text_and_numbers_and_its_copies_agree(table):
    words = ["a plain note", "another remark"] * 30
    x = pd.DataFrame({"file": "album/" + table["file"], "note": words, "size": np.arange(60) % 7})
    model = mlgcn.make_classifier("br", images="file", text="note").fit(x[:45], table["tags"][:45])
    assert list(map(set, model.predict_tags(x[45:]))) == [
        set(t.split(";")) for t in table["tags"][45:]
    ]
    new = [*x[45:].to_dict("records"), {"file": None, "note": "no picture", "size": 1}]
    mlgcn.save(model, "m.npz")
    mlgcn.export(model, "tagger")
    for copy in (mlgcn.load("m.npz"), pickle.loads(pickle.dumps(model)), Tagger(Path("tagger"))):
        np.testing.assert_allclose(copy.predict_proba(new), model.predict_proba(new), atol=1e-5)
    assert b"my shot" not in pickle.dumps(model)
    assert "pillow" in Path("tagger/pyproject.toml").read_text()


def test_a_list_of_paths_is_enough_and_a_resized_copy_stays_in_its_fold(table):
    paths = [Path("album", name) for name in table["file"]]
    for number in range(8):
        Image.open(paths[number]).resize((48, 32)).save(copy := Path(f"copy {number}.jpg"))
        paths.append(copy)
    tags = [*table["tags"], *table["tags"][:8]]
    data = mlgcn.load_dataset(
        pd.DataFrame({"file": paths, "tags": tags}), tags="tags", images="file"
    )
    for _, test in mlgcn.MultilabelKFold(5).split(data.x, data.y):
        assert np.isin(range(8), test).tolist() == np.isin(range(60, 68), test).tolist()
    model = mlgcn.make_classifier("br", images="file").fit(paths, tags)
    assert model.predict_tags(paths[:2]) == [["red"], ["blue"]]
    with pytest.raises(mlgcn.InputError, match="holds the paths of pictures"):
        mlgcn.make_classifier("br").fit(paths, tags)


def test_a_model_of_a_graph_does_not_keep_its_pictures_paths_as_ids(table):
    paths, edges = "album/" + table["file"], [(j, j + 3) for j in range(57)]
    model = mlgcn.make_classifier("label_propagation", images="file")
    model.fit(paths, table["tags"], edges=edges)
    assert b"my shot" not in pickle.dumps(model)
    assert model.predict_tags(paths)[:2] == [["red"], ["blue"]]


def test_a_stored_model_of_pictures_and_edges_still_scores_a_new_node(table):
    stored = Path(__file__).parent / "released" / "pictures_and_edges"
    paths = [*("album/" + table["file"]), "album/photos/my shot 00.png"]
    scores = mlgcn.load(stored / "model.npz").predict_proba(paths, edges=[(60, 0), (60, 6)])
    np.testing.assert_allclose(scores, np.load(stored / "scores.npy"), atol=0.01)


def test_an_audit_draws_its_suspects_for_their_owner_alone(table):
    table.assign(tags=["blue", *table["tags"][1:]]).to_csv("album/labels.csv", index=False)
    flags = ["--method=label_propagation", "--out=suspects.csv", "--sheet=sheet.svg", "--top=2"]
    assert main(["audit", *READ, *flags]) == 0
    assert pd.read_csv("suspects.csv")["id"].tolist() == ["photos/my shot 00.png"] * 2
    drawn = Path("sheet.svg").read_text()
    assert ("Missing? red" in drawn, drawn.count("<image")) == (True, 8)
    assert stat.S_IMODE(Path("sheet.svg").stat().st_mode) == 0o600


@pytest.mark.slow
def test_the_runner_takes_pictures_and_adds_noise_to_their_features():
    flags = ["--methods=br", "--repeats=2", "--noise=0,2", "--noreport", "--out=run"]
    assert not run_experiment([f"--dataset={READ[0]}", *READ[1:], *flags])
    clean, noisy = pd.read_csv("run/results.csv").groupby("noise")["hamming_loss"].mean()
    assert clean < 0.05 < noisy


@pytest.mark.slow
def test_an_encoder_from_the_hub_to_a_folder_that_changes(table, capsys):
    # One test, since each process that runs a part of it takes seconds to import torch.
    library = pytest.importorskip("transformers", reason="needs the extra `encoder`")
    import torch

    network, picture = library.AutoModel.from_pretrained(ENCODER), scene(0, size=(224, 224))
    picture.save("square.png")
    pixels = (np.asarray(picture) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    tokens = network(torch.tensor(pixels).float().permute(2, 0, 1)[None])[0][0].detach().numpy()
    parts = [part / np.linalg.norm(part) / 2**0.5 for part in (tokens[0], tokens[1:].mean(axis=0))]
    one = pd.DataFrame({"file": ["square.png", "album/photos/my shot 00.png"], "tags": ["a", "b"]})
    data = mlgcn.load_dataset(one, tags="tags", images="file", image_encoder=ENCODER)
    np.testing.assert_allclose(data.x.picture_embeddings[0, 0], np.concatenate(parts), atol=1e-4)
    assert len(data.schema.image_encoder.revision) == 40

    network.save_pretrained("private")
    library.AutoImageProcessor.from_pretrained(ENCODER, backend="pil").save_pretrained("private")
    assert main([*FIT, "--image_encoder=private"]) == 0
    with mock.patch.object(image_encoder, "open_picture", side_effect=AssertionError):
        assert main(PREDICT) == 0  # It embeds nothing again.
    scores = tagged().filter(like="score_").to_numpy()
    assert main(["export", "--model=m.npz", "--out=tagger"]) == 0
    found = Tagger(Path("tagger")).predict_proba(("album/" + table["file"][:3]).tolist())
    np.testing.assert_allclose(found, scores[:3], atol=1e-3)

    def refusal():
        encoders._load.cache_clear()
        encoders._probes.cache_clear()
        capsys.readouterr()
        assert main(PREDICT) == 1
        return capsys.readouterr().err

    Path("private/config.json").write_text(Path("private/config.json").read_text() + " ")
    assert "has changed" in refusal()
    shutil.rmtree("private")
    assert "--image_encoder" in refusal()
    one_picture = ["predict", "album/photos/my shot 00.png", *PREDICT[2:]]
    assert main([*one_picture, f"--image_encoder={ENCODER}"]) == 0
    np.testing.assert_allclose(tagged().filter(like="score_"), scores[:1], atol=1e-3)


@pytest.mark.slow
def test_a_convolutional_encoder_sees_the_edges_and_one_that_lacks_weights_is_refused():
    library = pytest.importorskip("transformers", reason="needs the extra `encoder`")
    library.set_seed(0)
    config = library.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    library.ResNetModel(config).save_pretrained("tiny")
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 224}}
    Path("tiny/preprocessor_config.json").write_text(json.dumps(processor))
    (picture := scene(0, size=(224, 224))).save("plain.png")
    picture.paste("white", (0, 0, 224, 10))
    picture.save("framed.png")
    rows = pd.DataFrame({"file": ["plain.png", "framed.png"], "tags": ["a", "b"]})
    options = {"tags": "tags", "images": "file", "image_encoder": "tiny"}
    plain, framed = mlgcn.load_dataset(rows, **options).x.picture_embeddings
    assert abs(plain - framed).max() > 1e-3
    config.depths = [2]
    config.save_pretrained("tiny")
    with pytest.raises(mlgcn.InputError, match="lack some weights"):
        mlgcn.load_dataset(rows, **options)


@pytest.mark.slow
def test_an_encoders_own_code_is_never_run(capsys):
    pytest.importorskip("transformers", reason="needs the extra `encoder`")
    Path("own").mkdir()
    Path("own/code.py").write_text("open('ran', 'w')\nclass Own: pass")
    for name, kind in {"config": "AutoConfig", "preprocessor_config": "AutoImageProcessor"}.items():
        Path(f"own/{name}.json").write_text(f'{{"auto_map": {{"{kind}": "code.Own"}}}}')
    assert main([*FIT, "--image_encoder=own"]) == 1
    assert "never runs" in capsys.readouterr().err
    assert not Path("ran").exists()

"""Finding a revision offline, in a cache that is laid out as the Hub does it."""

import pytest

import mlgcn
from mlgcn.features.pretrained import identify

hub = pytest.importorskip("huggingface_hub", reason="needs the extra `encoder`")
OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def add(*paths):
        for path in (tmp_path / "models--us--ours" / each for each in ("refs/main", *paths)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(NEW)

    return add


def test_a_static_encoder_is_found_at_the_latest_or_the_named_revision(cache):
    cache(f"snapshots/{OLD}/modules.json", f"snapshots/{NEW}/modules.json")
    assert [identify("us/ours"), identify(f"us/ours@{OLD}")] == [("us/ours", NEW), ("us/ours", OLD)]


def test_a_plain_transformer_is_accepted_only_if_it_is_known_to_have_no_modules(cache):
    cache(f"snapshots/{NEW}/config.json")
    with pytest.raises(mlgcn.InputError, match="could not be fetched"):
        identify("us/ours")
    cache(f".no_exist/{NEW}/modules.json")
    assert identify("us/ours") == ("us/ours", NEW)


def test_a_gated_model_is_given_its_true_cause(monkeypatch):
    def refuse(*_, **__):
        raise hub.errors.GatedRepoError.__new__(hub.errors.GatedRepoError)

    monkeypatch.setattr(hub, "hf_hub_download", refuse)
    with pytest.raises(mlgcn.InputError, match="gated"):
        identify("us/ours")

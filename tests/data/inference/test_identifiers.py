import json

import numpy as np
import pytest

from mlgcn.data import load_dataset


@pytest.fixture
def beside(write_columns):
    """Returns a function that loads 120 rows in which `count` values of one form repeat."""

    def load(name, form, count):
        cells = [form.format(row % count) for row in range(120)]
        path = write_columns(v=np.arange(120) / 7, **{name: cells}, oak=np.arange(120) % 7 % 2)
        return load_dataset(path, labels="oak")

    return load


PERSONAL = [
    "ann.{}@mail.example",
    "Ann Lee <ann{}@mail.example>",
    "+44 20 7946 0{:03}",
    "(555) 010-{:04}",
    "555-010-{:04}",
    "https://people.example/{}",
    "123e4567-e89b-12d3-a456-4266141740{:02}",
    "9e107d9d372bb6826bd81d3542a419{:02}",
    "@reader{}",
]


@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("form", PERSONAL)
def test_a_model_keeps_no_address_or_account(beside, form, count):
    data = beside("from", form, count)
    assert data.feature_names == ["v"]
    assert form.format(1) not in json.dumps(data.schema.to_json())
    # A handful of groups would leave a split too little to choose from.
    assert (data.groups is None) == (count == 4)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("from", "AC-10{:03}"),
        ("from", "C{:03}"),
        ("from", "10.0.0.{}"),
        ("author", "Ann {}b"),
        ("phone", "55501{:05}"),
    ],
)
def test_short_codes_and_names_are_identifiers_if_they_are_many(beside, name, form):
    assert beside(name, form, 30).feature_names == ["v"]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("code", "E{}.9"),
        ("town", "Town {}b"),
        ("sales", "1 234 567 8{:02}"),
        ("minutes_phone", "1{}"),
        ("bytes", "15000000{:02}"),
    ],
)
def test_other_values_that_repeat_stay(beside, name, form):
    assert beside(name, form, 30).schema.features[1].name == name


def test_addresses_are_found_below_other_values(write_columns):
    senders = ["system"] * 30 + [f"ann{row % 30}@mail.example" for row in range(90)]
    path = write_columns(v=np.arange(120) / 7, sender=senders, oak=np.arange(120) % 7 % 2)
    assert load_dataset(path, labels="oak").feature_names == ["v"]

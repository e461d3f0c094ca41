import numpy as np
import pytest
from scipy.sparse import csr_array

import mlgcn
from mlgcn.data import Blocks
from mlgcn.selection.duplicates import find_groups, find_originals, group_numbers

RNG = np.random.RandomState(0)


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    RNG.seed(0)


@pytest.mark.parametrize("d", [3, 6, 200])
@pytest.mark.parametrize("times", [2, 5, 20])
@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_and_near_copies_are_joined(d, times, jitter):
    x = np.tile(RNG.uniform(size=(300, d)), (times, 1))
    x += jitter * RNG.standard_normal(x.shape)
    np.testing.assert_array_equal(find_groups(x.astype(np.float32)), np.arange(len(x)) % 300)


def test_a_few_rounded_copies_are_found_among_many_rows():
    x = RNG.uniform(size=(5000, 30))
    x[-20:] = x[:20].round(2)
    np.testing.assert_array_equal(find_groups(x), np.arange(5000) % 4980)


@pytest.mark.parametrize(
    "x",
    [
        RNG.uniform(size=(2000, 1)),
        RNG.uniform(size=(2000, 2)),
        RNG.standard_normal((2000, 20)),
        np.column_stack([RNG.uniform(size=2000), RNG.randint(2, size=(2000, 3))]),
        RNG.randint(2, size=(2000, 6)),
        np.eye(5)[RNG.randint(5, size=(2000, 3))].reshape(2000, 15),
        np.ones((2000, 4)),
        np.random.RandomState(0).randint(20, 80, size=(2000, 6)),
    ],
)
def test_rows_that_are_close_or_equal_by_chance_stay_apart(x):
    np.testing.assert_array_equal(find_groups(x.astype(np.float32)), np.arange(2000))


def test_a_table_of_few_values_that_was_given_twice_is_copies():
    x = np.tile(RNG.randint(2, size=(300, 12)), (2, 1)).astype(np.float32)
    groups = find_groups(x)
    np.testing.assert_array_equal(groups[:300], groups[300:])


def texts(count, words=8, seed=0):
    rng = np.random.RandomState(seed)
    vocabulary = ["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(500)]
    return [" ".join(rng.choice(vocabulary, words)) for _ in range(count)]


def groups_of(column, numbers=None):
    numbers = np.zeros((len(column), 0)) if numbers is None else numbers
    return find_groups(Blocks({"numbers": numbers, "texts": np.array(column, object)[:, None]}))


@pytest.mark.parametrize(
    "forms",
    [
        ["{text}", "Re: {text}", "FWD: {text}"],
        ["{text}", "{text} " + texts(1, 40, seed=1)[0], "{text} Sent from my phone"],
        ["[Ticket #{number}] {text}"] * 3,
        ["{text} INC{number}"] * 2,
        ["{text} {text} {text}", "{reply} > {text} {text} {text}"],
    ],
)
def test_a_text_stays_with_its_replies_whatever_numbers_are_beside_them(forms):
    replies = texts(60, seed=2)
    column = [
        form.format(text=text, number=RNG.randint(10**4, 10**5), reply=reply)
        for form in forms
        for text, reply in zip(texts(60, 12), replies, strict=True)
    ]
    found = groups_of(column, RNG.uniform(size=(len(column), 3)))
    np.testing.assert_array_equal(found, np.arange(len(column)) % 60)


def test_a_signature_or_a_phrase_does_not_join_different_texts():
    signed = [f"{text} {texts(1, 60, seed=1)[0]}" for text in texts(100)]
    with_phrase = [f"direct debit {text}" for text in texts(4, 20, seed=3)] + ["direct debit"]
    np.testing.assert_array_equal(groups_of(signed + with_phrase), np.arange(105))


@pytest.mark.parametrize(("filler", "count"), [("", 4), ("", 50), ("no comment was given", 50)])
def test_empty_texts_and_common_ones_are_not_copies(filler, count):
    plans = np.eye(4)[np.arange(200) % 4]
    found = groups_of(texts(200 - count) + [filler] * count, None if filler else plans)
    np.testing.assert_array_equal(found, np.arange(200))


def test_a_chain_of_overlapping_texts_does_not_swallow_the_file():
    words = texts(1, 240)[0].split()
    found = groups_of([" ".join(words[start : start + 8]) for start in range(200)])
    assert 1 < np.bincount(found).max() <= 10


def test_a_copy_with_a_blank_cell_or_another_time_stamp_is_found():
    x = np.tile(RNG.uniform(size=(200, 8)), (2, 1))
    x[np.arange(200, 300), RNG.randint(8, size=100)] = np.nan
    x[300:, 0] = RNG.uniform(size=100)
    np.testing.assert_array_equal(find_groups(x), np.arange(400) % 200)


def test_a_sparse_copy_with_a_few_more_words_is_found():
    x = np.tile(RNG.uniform(size=(200, 3000)) < 0.01, (2, 1))
    x[np.arange(200, 400)[:, None], RNG.randint(3000, size=(200, 2))] = True
    np.testing.assert_array_equal(find_groups(csr_array(x * 1.0)), np.arange(400) % 200)


def test_a_copy_joins_two_named_groups():
    x = RNG.uniform(size=(6, 8))
    x[3] = x[1]
    named = group_numbers(["a", "a", "b", "b", None, np.nan], 6)
    assert find_groups(x, named).tolist() == [0, 0, 0, 0, 4, 5]


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_tuning_never_scores_a_row_by_its_twin(monkeypatch):
    def keep(y, scores, repeats):
        matches.append(np.mean(((scores > 0.5) == y)[~repeats]))
        return 0.5

    monkeypatch.setattr("mlgcn.model.thresholds.best_f1_threshold", keep)
    copies, y = (
        RNG.uniform(size=(50, 5)).repeat(3, axis=0),
        RNG.randint(2, size=(50, 5)).repeat(3, axis=0),
    )
    visits, found = copies + 0.05 * RNG.standard_normal(copies.shape), []
    for x, groups in [(copies, None), (visits, np.arange(150) // 3), (visits, None)]:
        matches = []
        mlgcn.make_classifier("mlknn", k=1, threshold="tuned").fit(x, y, groups=groups)
        found.append(np.mean(matches))
    assert max(found[:2]) < 0.6 < 0.85 < found[2]


@pytest.mark.parametrize(
    ("groups", "message"), [([1] * 5, "all one group"), ([1], "each of the 5")]
)
def test_groups_that_cannot_be_split_are_refused(groups, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.make_classifier("br", threshold="tuned").fit(np.eye(5), np.eye(5), groups=groups)


def test_rows_that_differ_only_in_one_amount_are_copies():
    rng = np.random.RandomState(0)
    customers = rng.randint([60, 100, 3, 12, 4, 2], size=(100, 6))
    x = np.c_[np.tile(customers, (3, 1)), rng.uniform(size=300)]
    np.testing.assert_array_equal(find_groups(x), np.arange(300) % 100)


def test_a_few_columns_that_are_kept_sparse_have_the_duplicates_of_dense_ones():
    x = RNG.uniform(size=(100, 5))
    x[99] = x[0]
    np.testing.assert_array_equal(find_originals(x, csr_array(x)), [*range(99), 0])

import numpy as np
import pytest

from mlgcn.data import load_dataset, load_rows
from mlgcn.data.schema import Schema
from mlgcn.errors import InputError, Notice

COMMAS = "a;b;tags\n1.250,5;0,5;cat\n12.500;2;dog\n"
POINTS = "a,b,tags\n1250.5,0.5,cat\n12500,2,dog\n"


@pytest.fixture
def schema_of(write):
    """Returns a function that gives the schema of a training file, as a saved model holds it."""
    return lambda text: Schema.from_json(load_dataset(write(text), tags="tags").schema.to_json())


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (COMMAS, "a;b\n12.500;980\n", [12500, 980]),
        (COMMAS, "a;b\n1,250;980\n", [1.25, 980]),
        (COMMAS, "a;b\n1.5;980\n", [1.5, 980]),
        (COMMAS, "a,b\n1.125,0.5\n", [1.125, 0.5]),
        (POINTS, "a;b\n12.500;980\n", [12.5, 980]),
        (POINTS, 'a,b\n"1,250",980\n', [1250, 980]),
        (POINTS, "a;b\n1,5;980\n", [1.5, 980]),
    ],
)
def test_the_training_file_settles_the_decimal_mark(write, schema_of, training, new, expected):
    assert load_rows(write(new, "new.csv"), schema_of(training)).x.tolist() == [expected]


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (COMMAS, "a;b\n1,250;0.5\n"),
        (COMMAS, "a,b\n12.500,980\n"),
        (POINTS, "a;b\n1,250;0,5\n"),
        (POINTS, "a;b\n1,250;980\n"),
    ],
)
def test_a_doubtful_cell_is_refused_if_the_marks_conflict(write, refusal, schema_of, training, new):
    line = refusal(write(new, "new.csv"), schema_of(training), load=load_rows)
    assert "as the training file did" in line


def test_a_saved_schema_may_lack_the_decimal_mark():
    saved = Schema.numeric(2).to_json()
    del saved["decimal_mark"]
    assert Schema.from_json(saved) == Schema.numeric(2)
    with pytest.raises(InputError, match="malformed"):
        Schema.from_json(saved | {"decimal_mark": ";"})


def test_points_that_may_all_group_thousands_get_a_notice(write):
    with pytest.warns(Notice, match="read the points in 'a' as decimal points"):
        data = load_dataset(write("a;tags\n1.250;cat\n980;dog\n12.500;cat\n"), tags="tags")
    np.testing.assert_array_equal(data.x[:, 0], [1.25, 980, 12.5])

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_lab.inputs.goals import parse_goal

SCORES = ["1500000", "1,500,000", "1 500 000", " 1.5M", "1500 k", "1.5e6"]
RATES = ["2500/s", "2.5k / S", "150k/min", "1.5M/10m", "1.5M in 10 minutes", "2,500 per second"]


@pytest.mark.parametrize("text", SCORES + RATES)
def test_a_target_is_read_as_people_type_it(text):
    assert parse_goal(text).over(600) == 1_500_000


@pytest.mark.parametrize("text", ["", "0", "-5", "1,5M", "0,500", "many", "inf", "5/0s", "5/board"])
def test_what_is_no_target_is_refused(text):
    with pytest.raises(InputError):
        parse_goal(text)


@given(st.text("0123456789.,_ /ekmsin", max_size=12))
def test_any_text_is_a_positive_target_or_refused(text):
    try:
        goal = parse_goal(text)
    except InputError:
        return
    assert goal.over(1) > 0

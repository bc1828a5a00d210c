import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from morphogen.stats.intervals import difference_over_groups, mean_over_groups
from morphogen.stats.survival import Waits

seeds = st.integers(0, 10_000)
counts = st.integers(2, 30)


@given(seeds, counts, counts)
def test_a_difference_is_yuens(seed, count, base_count):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, count)
    base = rng.normal(1, 2, base_count)
    found = difference_over_groups(values, np.arange(count), base, count + np.arange(base_count))
    expected = stats.ttest_ind(values, base, equal_var=False, trim=0.2).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@given(seeds, counts, st.integers(2, 20))
def test_more_specimens_of_the_same_groups_do_not_narrow_an_interval(seed, count, copies):
    values = np.random.default_rng(seed).normal(size=count)
    found = mean_over_groups(values.repeat(copies), np.arange(count).repeat(copies), trim=0)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_plates_that_hold_both_conditions_are_paired():
    plates = np.arange(4)
    base = np.array([0.0, 10, 20, 30])
    values = base + np.array([1, 1.1, 0.9, 1.2])
    found = difference_over_groups(values, plates, base, plates)
    expected = stats.ttest_rel(values, base).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_one_group_has_no_interval():
    found = mean_over_groups(np.array([1.0, 2, 3]), np.zeros(3, int))
    assert found.value == 2
    assert np.isnan([found.low, found.high]).all()
    assert not found.excludes(0)


def censored(seed, scale):
    rng = np.random.default_rng(seed)
    events = rng.gamma(8, scale, 41)
    ends = rng.uniform(5, 30, 41)
    return Waits(np.minimum(events, ends), events < ends)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@given(seeds)
def test_censored_medians_and_tests_agree_with_statsmodels(seed):
    early = censored(seed, 1)
    late = censored(seed + 1, 1.2)
    curve = SurvfuncRight(early.times, early.reached)
    median = early.median()
    if not np.isclose(curve.surv_prob, 0.5).any():
        assert median.value == pytest.approx(curve.quantile(0.5))
    assert (median.low, median.high) == pytest.approx(curve.quantile_ci(0.5, method="cloglog"))
    both = np.r_[early.times, late.times], np.r_[early.reached, late.reached]
    assert early.p_value(late) == pytest.approx(survdiff(*both, np.arange(82) // 41)[1])


def test_a_median_that_most_never_reach_is_left_open():
    waits = Waits(np.array([1.0, 9, 9, 9]), np.array([True, False, False, False]))
    assert np.isnan(waits.median().value)
    by_group = waits.by_group(np.array([0, 1, 1, 2]))
    assert by_group.times.tolist() == [1, 9, 9]
    assert by_group.reached.tolist() == [True, False, False]

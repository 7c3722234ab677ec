"""verify, on kernels whose writer had not seen its cases."""

import pytest

import npuops

import trial_kernels_1
import trial_kernels_2

KERNELS = trial_kernels_1.KERNELS + trial_kernels_2.KERNELS


def each(wrong):
    chosen = [kernel for kernel in KERNELS if kernel["wrong"] == wrong]
    return pytest.mark.parametrize("kernel", chosen, ids=lambda kernel: kernel["name"])


@each(wrong=False)
def test_a_right_kernel_passes(kernel):
    report = npuops.verify(kernel["function"], kernel["operator"], kernel["dtypes"])
    assert report.passed, report
    assert all(outcome.case.is_optional for outcome in report.skipped)


@each(wrong=True)
def test_a_wrong_kernel_fails_and_its_cause_is_named(kernel):
    report = npuops.verify(kernel["function"], kernel["operator"], kernel["dtypes"][0])
    assert report.failures
    assert report.failures[0].error is None
    if kernel["cause"]:
        assert report.failures[0].cause == kernel["cause"]
    elif "narrow-accumulator" in report.causes:  # The easiest cause to name wrongly.
        narrow = "kl_store_then_divide sum_low_words sum_tf32 grad_rounded_saved_loss"
        assert kernel["name"] in narrow.split()

"""A binding names the parameter that takes each argument."""

from tostatic.transpiler.record.core.binding import Taker, bind


def sample(a, b=None, /, *rest, axis, **options):
    pass


def test_each_argument_goes_to_its_parameter():
    binding = bind(sample, 3, "order", "axis")
    assert binding.takers == (
        Taker("a", is_required=True),
        Taker("b", is_required=False),
        Taker("rest", is_required=False),
        Taker("options", is_required=False),
        Taker("axis", is_required=True),
    )


def test_arguments_that_do_not_fit_have_no_binding():
    assert bind(sample, 0, "axis") is None
    assert bind(sample, 1) is None

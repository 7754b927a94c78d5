"""Every family of `scipy.stats` against SciPy, and what happens to frozen distributions."""

import os

import numpy as np
import pytest
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

from derivatives import assert_derivatives
from numpy_calls import as_functions
from oracle import assert_same
from tostatic import ConversionError, grad, load, save, to_static, value_and_grad

SLOW = "ksone kstwo levy_stable norminvgauss recipinvgauss studentized_range poisson_binom".split()
SHAPES = {name: shapes for name, shapes in (*distcont, *distdiscrete) if isinstance(name, str)}
SHAPES |= {"kappa4": (0.2, 0.1)}  # At 0, SciPy's values are too noisy for finite differences.
FAMILIES = [name for name in SHAPES if name not in SLOW]
if not os.environ.get("TOSTATIC_TEST_ALL"):
    FAMILIES = FAMILIES[::12] if os.environ.get("EVERY_NATIVE_CASE") else ["expon"]


def all_methods(name, folder):
    """A function of points `v`, shares `w` and parameters `reals`. Integers stay constants."""
    family = getattr(stats, name)
    infos = zip(family._shape_info(), SHAPES[name], strict=True)
    given = [repr(n) if info.integrality else f"reals[{k}]" for k, (info, n) in enumerate(infos)]
    is_discrete = isinstance(family, stats.rv_discrete)
    given += [] if is_discrete else ["loc=reals[-2]", "scale=reals[-1]"]
    methods = ["pmf", "logpmf"] if is_discrete else ["pdf", "logpdf"]
    point = "np.rint(v)" if is_discrete else "v"
    calls = [(method, point) for method in (*methods, "cdf", "logcdf", "sf", "logsf")]
    calls += [("ppf", "w"), ("isf", "w")]
    text = ", ".join(f"stats.{name}.{method}({', '.join([x, *given])})" for method, x in calls)
    text += ", reals[0]"
    function = as_functions([text], folder)[text]
    function.__globals__["stats"] = stats
    return function


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_scipys_values_and_their_derivatives(name, tmp_path):
    family, function = getattr(stats, name), all_methods(name, tmp_path)
    shares, parameters = np.array([0.21, 0.43, 0.86]), np.array([*SHAPES[name], 0.1, 1.1], float)
    points = family.ppf(shares, *SHAPES[name])
    points = points if isinstance(family, stats.rv_discrete) else points * 1.1 + 0.1
    edges = [-1e3, 0, 0.1, 1, 1.2, np.inf, -np.inf, np.nan]
    assert_same(
        function,
        lambda: (parameters, np.append(points, edges), np.append(shares, edges)),
        lambda: (-parameters, points, shares),
        lambda: (parameters, points[0], shares[0]),
        backend="reference",
        exact=False,
    )
    assert_derivatives(function, parameters, points, shares)


def test_the_common_families_need_no_call_into_python():
    def densities(x, a):
        logs = stats.norm.logcdf(x, a) + stats.gamma(a).logpdf(x) + stats.beta.logpdf(x, a, 2)
        return logs + stats.lognorm.pdf(x, a) + stats.nbinom.logpmf(3, a, x)

    text = str(to_static(densities, backend="reference").program(np.full(20, 0.5), 1.5))
    assert text.count("_call ") == text.count("_call betaln") == 1


PRIORS = [stats.norm(k, 1 + k) if k % 2 else stats.gamma(1.5 + k) for k in range(20)]


class Model:
    def __init__(self):
        self.prior, self.rng = stats.t(4, loc=np.zeros(3)), np.random.default_rng(0)
        self.cloud = stats.multivariate_normal(np.ones(3), 2.0)


def test_a_frozen_distribution_from_outside_is_read_on_each_call():
    def density(prior, x):
        return prior.logpdf(x)

    cut = stats.norm(1.0, 2.0)
    cut.dist.a = 0.5
    priors = stats.norm(1.0, 2.0), stats.norm(3.0, 0.5), stats.logistic(1.0, 2.0), cut
    makers = [lambda prior=prior: (prior, np.arange(3.0)) for prior in priors]
    compiled = to_static(density, backend="reference")
    for make in makers:
        np.testing.assert_allclose(compiled(*make()), density(*make()), 1e-14)


def test_a_long_list_of_priors_has_a_gradient():
    def log_prior(x):
        return sum(prior.logpdf(each) for prior, each in zip(PRIORS, x))

    x, k = np.linspace(1, 5, 20), np.arange(20)
    expected = np.where(k % 2, (k - x) / (1 + k) ** 2, (0.5 + k) / x - 1)
    np.testing.assert_allclose(grad(to_static(log_prior, backend="reference"))(x), expected)


def test_distributions_in_an_object_have_a_gradient():
    model = Model()
    assert_derivatives(lambda x: model.prior.logcdf(x) + model.cloud.logpdf(x), np.arange(3.0))


class Decay(stats.rv_continuous):
    def _pdf(self, x, rate):
        return rate * np.exp(-rate * x)


def test_a_subclass_and_the_rarer_methods_have_gradients():
    decay = Decay(a=0)

    def varied(p):
        moments = stats.gamma.moment(2, p[0], loc=p[2], scale=p[1]) + stats.norm(*p[:2]).moment(3)
        moments += stats.weibull_min(p[1], scale=p[0]).moment(3)
        return moments + stats.uniform(*p[:2]).support()[1] + decay.logpdf(p, p[0], scale=p[1])

    assert_derivatives(varied, np.array([0.7, 1.3, 0.4]))


def test_t_tests_have_scipys_values_and_gradients():
    data = np.sin(np.arange(9.0))

    def tested(p):
        t, welch = stats.ttest_ind(data * p[0], p, equal_var=False)
        pooled = stats.ttest_ind(data, p[:1], alternative="less")[1]
        paired = stats.ttest_rel(np.outer(data, p), data[:, None] ** 2, alternative="greater")
        return t + welch + pooled + paired.pvalue.sum() + stats.ttest_1samp(p, p[0]).statistic

    p = np.array([0.7, 1.3, 0.4])
    value, gradient = value_and_grad(to_static(tested, backend="reference"))(p)
    slopes = [(tested(p + step) - tested(p - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(value, tested(p), 1e-12)
    np.testing.assert_allclose(gradient, slopes, 1e-6)


def test_a_distribution_that_is_made_in_the_function_is_scipys_outside():
    def made(x):
        cloud = stats.multivariate_normal(x, np.diag(x))
        return stats.gamma(x[0], scale=2), stats.poisson(x), cloud, stats.pearsonr(x, x * x)

    x = np.arange(1.0, 4)
    got, expected = to_static(made, backend="reference", full_graph=True)(x), made(x)
    assert [*map(type, got)] == [*map(type, expected)]
    assert (got[0].args, got[0].kwds, got[1].args[0] is x) == ((1.0,), {"scale": 2}, True)
    np.testing.assert_array_equal(got[2].cov_object.whiten(x), expected[2].cov_object.whiten(x))
    assert got[2]._dist is not stats.multivariate_normal
    assert got[3].confidence_interval() == expected[3].confidence_interval()


def test_what_a_frozen_distribution_lacks_here_is_left_to_python():
    def expectation(scale):
        frozen = stats.expon(scale=scale)
        return frozen.pdf(1.0) + frozen.moment(3) + frozen.a, frozen.dist.name

    assert_same(expectation, lambda: (2.0,), backend="reference", exact=False, full_graph=False)


def test_draws_follow_the_global_stream_and_a_given_one():
    def draws(scale, rng):
        np.random.seed(5)
        found = stats.norm.rvs(1, scale, 3), stats.t(4).rvs(), PRIORS[0].rvs(size=(2, 1))
        unmoved = stats.norm.rvs(1, 0 * scale), stats.poisson.rvs(3), stats.dirichlet([1, 2]).rvs()
        return found, unmoved, stats.beta.rvs(2, scale, size=4, random_state=rng), np.random.rand()

    assert_same(draws, lambda: (2.0, np.random.default_rng(0)), backend="reference")


def test_a_draw_has_no_derivative_by_a_shape_that_its_algorithm_rejects_on():
    with pytest.raises(ConversionError, match="has no derivative"):
        grad(to_static(lambda a: stats.gamma.rvs(a, random_state=0), backend="reference"))(2.0)


def test_exact_results_are_scipys_bits():
    def densities(x):
        frozen = stats.gamma(2.5, scale=x[0])
        return (
            frozen.logpdf(x),
            stats.t.logcdf(x, 3),
            PRIORS[1].pdf(x),
            stats.skew(x),
        )

    x = np.random.default_rng(0).uniform(1, 2, 50)
    found = to_static(densities, exact=True, full_graph=True, backend="reference")(x)
    for got, expected in zip(found, densities(x), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_a_saved_gradient_holds_the_densities(tmp_path):
    slope = grad(to_static(lambda x: (stats.t.logpdf(x, 4) + PRIORS[0].logsf(x)).sum()))
    x = np.arange(1.0, 4)
    save(slope, tmp_path / "slope.tsp", x)
    expected = -5 * x / (4 + x * x) - PRIORS[0].pdf(x) / PRIORS[0].sf(x)
    np.testing.assert_allclose(load(tmp_path / "slope.tsp", backend="reference")(x), expected)

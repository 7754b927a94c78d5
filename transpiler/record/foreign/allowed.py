"""The allow list: the functions of other packages that a program may call, and what they write.

Recording runs such a function on invented arguments, to find the type of its result. So before a
function joins the list, read it and make sure of three things:

- It is pure. It opens no file, prints nothing, and neither reads nor changes any global state.
- It writes only the arguments that this file declares.
- No values of the right types and shapes can make it crash or hang. Else see `SAFE_FORMS`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_SERIES = {"polynomial": "poly", "chebyshev": "cheb", "legendre": "leg", "laguerre": "lag"}
_SERIES |= {"hermite": "herm", "hermite_e": "herme"}
_OF_SERIES = """2poly add companion der div fit fromroots gauss grid2d grid3d int interpolate line
    mul mulx pow pts1 pts2 roots sub trim val val2d val3d valfromroots vander vander2d vander3d
    weight"""
_OPERATORS = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
_DENSITIES = "pdf logpdf pmf logpmf cdf logcdf sf logsf ppf isf"

# A key is a module, or "module:path" for a class. The ufuncs of `UFUNC_MODULES` are allowed too.
PURE = {
    "numpy": """all allclose amax amin angle any append apply_along_axis apply_over_axes arange
        argmax argmin argpartition argsort argwhere around array array_equal array_equiv array_split
        asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray astype atleast_1d
        atleast_2d atleast_3d average bartlett base_repr binary_repr bincount blackman block bool
        broadcast_arrays broadcast_shapes broadcast_to busday_count busday_offset can_cast choose
        clip column_stack common_type complex128 complex64 compress concatenate convolve copy
        corrcoef correlate count_nonzero cov cross cumprod cumsum cumulative_prod cumulative_sum
        delete diag diag_indices diag_indices_from diagflat diagonal diff digitize dot dsplit dstack
        dtype ediff1d einsum einsum_path empty empty_like expand_dims extract eye finfo fix
        flatnonzero flip fliplr flipud float16 float32 float64 format_float_positional
        format_float_scientific fromfunction fromiter fromstring full full_like geomspace gradient
        hamming hanning histogram histogram2d histogram_bin_edges histogramdd hsplit hstack i0
        identity iinfo imag indices inner insert int16 int32 int64 int8 interp intersect1d is_busday
        isclose iscomplex iscomplexobj isdtype isin isneginf isposinf isreal isrealobj isscalar
        issubdtype iterable ix_ kaiser kron lexsort linspace logspace longlong mask_indices
        matrix_transpose max mean median meshgrid min min_scalar_type mintypecode moveaxis
        nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin
        nanpercentile nanprod nanquantile nanstd nansum nanvar ndim nonzero ones ones_like outer
        packbits pad partition percentile piecewise poly polyadd polyder polydiv polyfit polyint
        polymul polysub polyval prod promote_types ptp quantile ravel ravel_multi_index real
        real_if_close repeat require reshape resize result_type roll rollaxis roots rot90 round
        row_stack searchsorted select setdiff1d setxor1d shape sinc size sort sort_complex split
        squeeze stack std sum swapaxes take take_along_axis tensordot tile trace transpose trapezoid
        tri tril tril_indices tril_indices_from trim_zeros triu triu_indices triu_indices_from
        typename uint16 uint32 uint64 uint8 ulonglong union1d unique unique_all unique_counts
        unique_inverse unique_values unpackbits unravel_index unstack unwrap vander var vdot vsplit
        vstack where zeros zeros_like""",
    "numpy.linalg": """cholesky cond cross det diagonal eig eigh eigvals eigvalsh inv lstsq matmul
        matrix_norm matrix_power matrix_rank matrix_transpose multi_dot norm outer pinv qr slogdet
        solve svd svdvals tensordot tensorinv tensorsolve trace vecdot vector_norm""",
    "numpy.fft": """fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft
        irfft2 irfftn rfft rfft2 rfftfreq rfftn""",
    "numpy.lib.scimath": """arccos arcsin arctanh log log10 log2 logn power sqrt""",
    "numpy.lib.stride_tricks": """sliding_window_view""",
    "numpy.lib.array_utils": """normalize_axis_index normalize_axis_tuple""",
    "numpy.polynomial.polyutils": """as_series getdomain mapdomain mapparms trimcoef trimseq""",
    "scipy.special": """ai_zeros assoc_laguerre bei_zeros beip_zeros ber_zeros bernoulli berp_zeros
        bi_zeros comb diric ellip_harm erf_zeros euler factorial
        factorial2 factorialk fresnel_zeros fresnelc_zeros fresnels_zeros h1vp h2vp ivp jn_zeros
        jnjnp_zeros jnp_zeros jnyn_zeros jvp kei_zeros keip_zeros kelvin_zeros ker_zeros kerp_zeros
        kvp lambertw lmbda log_softmax logsumexp lqmn lqn mathieu_even_coef mathieu_odd_coef
        multigammaln obl_cv_seq pbdn_seq pbdv_seq pbvv_seq perm polygamma pro_cv_seq riccati_jn
        riccati_yn roots_chebyc roots_chebys roots_chebyt roots_chebyu roots_gegenbauer
        roots_genlaguerre roots_hermite roots_hermitenorm roots_jacobi roots_laguerre roots_legendre
        roots_sh_chebyt roots_sh_chebyu roots_sh_jacobi roots_sh_legendre sinc softmax softplus
        assoc_legendre_p legendre_p sph_harm_y sph_legendre_p
        spherical_in spherical_jn spherical_kn spherical_yn stirling2 y0_zeros y1_zeros y1p_zeros
        yn_zeros ynp_zeros yvp zeta""",
    "scipy.linalg": """bandwidth block_diag cdf2rdf cho_factor cho_solve cho_solve_banded cholesky
        cholesky_banded circulant companion convolution_matrix coshm cosm cossin det dft diagsvd eig
        eig_banded eigh eigh_tridiagonal eigvals eigvals_banded eigvalsh eigvalsh_tridiagonal expm
        expm_cond expm_frechet fiedler fiedler_companion fractional_matrix_power hadamard hankel
        helmert hessenberg hilbert inv invhilbert invpascal ishermitian issymmetric khatri_rao ldl
        leslie logm lstsq lu lu_factor lu_solve matmul_toeplitz matrix_balance norm null_space ordqz
        orth orthogonal_procrustes pascal pinv pinvh polar qr qr_delete qr_insert qr_multiply
        qr_update qz rq rsf2csf schur sinhm sinm solve solve_banded solve_circulant
        solve_continuous_are solve_continuous_lyapunov solve_discrete_are solve_discrete_lyapunov
        solve_sylvester solve_toeplitz solve_triangular solveh_banded sqrtm subspace_angles svd
        svdvals tanhm tanm toeplitz""",
    "scipy.fft": """dct dctn dst dstn fft fft2 fftfreq fftn fftshift fht fhtoffset hfft hfft2 hfftn
        idct idctn idst idstn ifft ifft2 ifftn ifftshift ifht ihfft ihfft2 ihfftn irfft irfft2
        irfftn next_fast_len prev_fast_len rfft rfft2 rfftfreq rfftn""",
    "scipy.fftpack": """cc_diff cs_diff dct dctn diff dst dstn fft fft2 fftfreq fftn fftshift
        hilbert idct idctn idst idstn ifft ifft2 ifftn ifftshift ihilbert irfft itilbert
        next_fast_len rfft rfftfreq sc_diff shift ss_diff tilbert""",
    "scipy.ndimage": """affine_transform binary_closing binary_dilation binary_erosion
        binary_fill_holes binary_hit_or_miss binary_opening binary_propagation black_tophat
        center_of_mass convolve convolve1d correlate correlate1d distance_transform_bf
        distance_transform_cdt distance_transform_edt extrema fourier_ellipsoid fourier_gaussian
        fourier_shift fourier_uniform gaussian_filter gaussian_filter1d gaussian_gradient_magnitude
        gaussian_laplace generate_binary_structure generic_filter generic_filter1d
        generic_gradient_magnitude generic_laplace geometric_transform grey_closing grey_dilation
        grey_erosion grey_opening histogram iterate_structure label labeled_comprehension laplace
        map_coordinates maximum maximum_filter maximum_filter1d maximum_position mean median
        median_filter minimum minimum_filter minimum_filter1d minimum_position
        morphological_gradient morphological_laplace percentile_filter prewitt rank_filter rotate
        shift sobel spline_filter spline_filter1d standard_deviation sum sum_labels uniform_filter
        uniform_filter1d variance vectorized_filter watershed_ift white_tophat zoom""",
    "scipy.signal": """abcd_normalize argrelextrema argrelmax argrelmin band_stop_obj bessel
        besselap bilinear bilinear_zpk bode buttap butter buttord cheb1ap cheb1ord cheb2ap cheb2ord
        cheby1 cheby2 check_COLA check_NOLA chirp closest_STFT_dual_window coherence cont2discrete
        convolve convolve2d correlate correlate2d correlation_lags csd cspline1d cspline1d_eval
        cspline2d czt czt_points dbode decimate deconvolve detrend dfreqresp dimpulse dlsim dstep
        ellip ellipap ellipord envelope fftconvolve filtfilt find_peaks find_peaks_cwt findfreqs
        firls firwin firwin2 firwin_2d freqs freqs_zpk freqz freqz_sos freqz_zpk gammatone
        gauss_spline gausspulse get_window group_delay hilbert hilbert2 iircomb iirdesign iirfilter
        iirnotch iirpeak impulse invres invresz istft kaiser_atten kaiser_beta kaiserord lfilter
        lfilter_zi lfiltic lombscargle lp2bp lp2bp_zpk lp2bs lp2bs_zpk lp2hp lp2hp_zpk lp2lp
        lp2lp_zpk lsim max_len_seq medfilt medfilt2d minimum_phase normalize oaconvolve order_filter
        peak_prominences peak_widths periodogram qspline1d qspline1d_eval qspline2d remez resample
        resample_poly residue residuez savgol_coeffs savgol_filter sawtooth sepfir2d sos2tf sos2zpk
        sosfilt sosfilt_zi sosfiltfilt sosfreqz spectrogram spline_filter square ss2tf ss2zpk step
        stft sweep_poly symiirorder1 symiirorder2 tf2sos tf2ss tf2zpk unique_roots unit_impulse
        upfirdn vectorstrength welch wiener zoom_fft zpk2sos zpk2ss zpk2tf""",
    "scipy.signal.windows": """barthann bartlett blackman blackmanharris bohman boxcar chebwin
        cosine dpss exponential flattop gaussian general_cosine general_gaussian general_hamming
        get_window hamming hann kaiser kaiser_bessel_derived lanczos nuttall parzen taylor triang
        tukey""",
    "scipy.spatial": "distance_matrix minkowski_distance",
    "scipy.spatial.distance": """braycurtis canberra cdist chebyshev cityblock correlation cosine
        dice directed_hausdorff euclidean hamming is_valid_dm is_valid_y jaccard jensenshannon
        mahalanobis minkowski num_obs_dm num_obs_y pdist rogerstanimoto russellrao seuclidean
        sokalsneath sqeuclidean squareform yule""",
    "scipy.integrate": """cumulative_simpson cumulative_trapezoid fixed_quad newton_cotes romb
        simpson trapezoid""",
    "math": """acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist
        erf erfc exp exp2 expm1 fabs factorial floor fma fmod frexp fsum gamma gcd hypot isclose
        isfinite isinf isnan isqrt lcm ldexp lgamma log log10 log1p log2 modf nextafter perm pow
        prod radians remainder sin sinh sqrt sumprod tan tanh trunc ulp""",
    "cmath": """acos acosh asin asinh atan atanh cos cosh exp isclose isfinite isinf isnan log log10
        phase polar rect sin sinh sqrt tan tanh""",
    **{
        f"numpy.polynomial.{module}": " ".join(
            [f"poly2{series}", *(series + name for name in _OF_SERIES.split())]
        )
        for module, series in _SERIES.items()
    },
    "numpy:ndarray": """all any argmax argmin argpartition argsort astype choose clip compress conj
        conjugate copy cumprod cumsum diagonal dot flatten item max mean min nonzero prod ravel
        repeat reshape round searchsorted squeeze std sum swapaxes take to_device tolist trace
        transpose var view __abs__ __array__ __bool__ __complex__ __contains__ __copy__ __divmod__
        __eq__ __float__ __ge__ __getitem__ __gt__ __index__ __int__ __invert__ __le__ __len__
        __lt__ __ne__ __neg__ __pos__ """
    + " ".join(f"__{name}__ __r{name}__" for name in _OPERATORS),
    "numpy:ufunc": "accumulate outer reduce reduceat",
    "numpy:r_.__class__": "__getitem__",
    "numpy:s_.__class__": "__getitem__",
    "numpy:mgrid.__class__": "__getitem__",
    "scipy.optimize": "linear_sum_assignment",
    "scipy.stats": """circmean circstd circvar entropy gmean hmean kurtosis median_abs_deviation
        moment rankdata sem skew trim_mean variation zmap zscore""",
    "scipy.stats:rv_continuous": _DENSITIES,
    "scipy.stats:rv_discrete": _DENSITIES,
    "scipy.special._ufuncs": """_beta_pdf _beta_ppf _binom_cdf _binom_pmf _binom_sf _cauchy_isf
        _cauchy_ppf _nbinom_cdf _nbinom_pmf _nbinom_sf _lambertw _spherical_in _spherical_in_d
        _spherical_jn _spherical_jn_d _spherical_yn _spherical_yn_d""",
}
UFUNC_MODULES = ("numpy", "numpy._core.umath", "scipy.special")

# In these modules, a function whose name matches is recorded, and never run on invented arguments.
RECORDED = {
    "scipy.stats._continuous_distns": r"_\w+ | rvs",
    "scipy.stats._discrete_distns": r"_\w+",
    "scipy.stats._distn_infrastructure": """_(argcheck | get_support | isf | isintegral | logcdf
        | logpdf | logpmf | logsf | nonzero | open_support_mask | pmf | rvs | sf | support_mask)""",
    "scipy.stats._multivariate": r"(?!_cdf|logcdf|_?fit)\w+",
    "scipy.stats._covariance": r"\w+",
    "scipy.stats._stats_py": "(wasserstein|energy|_cdf)_distance | _validate_distribution",
    "scipy.special._orthogonal": "__call__ | <lambda>",
    "scipy._lib._util": "np_vecdot",
    "scipy.stats._kde": r"\w+",
}

# These are pure, except that they may write the first array that they are given.
WRITE_THEIR_FIRST = {
    "numpy": "copyto fill_diagonal place put put_along_axis putmask",
    "numpy:ndarray": "byteswap fill partition put sort __setitem__ "
    + " ".join(f"__i{name}__" for name in _OPERATORS),
    "numpy:ufunc": "at",
}

# The parameters that take an array to write, in any function and in particular ones.
OUTPUTS = ("out", "output")
FURTHER_OUTPUTS = {
    f"distance_transform_{kind}": ("distances", "indices") for kind in ("bf", "cdt", "edt")
}

# A call is not pure if it switches on a flag whose name starts with one of these...
EFFECT_FLAGS = ("overwrite", "show")
# ...or if it gives one of these parameters any value.
SOURCES_OF_CHANCE = ("rng", "seed")

# These estimate a norm with numbers from NumPy's global stream, so each call is an effect.
DRAW_NUMBERS = {"scipy.linalg": "fractional_matrix_power logm"}


def _without_pivots(solve: Callable[..., Any], lu_and_piv: Any, *args: Any, **kwargs: Any) -> Any:
    """LAPACK swaps the rows that the pivots name, and never checks that they exist."""
    lu, pivots = lu_and_piv
    return solve((lu, np.zeros_like(pivots)), *args, **kwargs)


def _of_a_corner(function: Callable[..., Any], A: Any, *args: Any, **kwargs: Any) -> Any:
    """The norms of a 2 x 2 matrix are computed exactly, with no random number."""
    return function(np.atleast_2d(A)[..., :2, :2], *args, **kwargs)


def _as_sections(function: Callable[..., Any], sos: Any, *args: Any, **kwargs: Any) -> Any:
    """The denominator of a second-order section must start with 1."""
    sections = np.array(sos)
    sections[..., 3] = 1
    return function(sections, *args, **kwargs)


def _of_no_distribution(function: Callable[..., Any], path: str, positions: Any, *args: Any) -> Any:
    """A distribution may integrate or search for long. Its result is like the arguments' sum."""
    if path.startswith("stats."):
        return sum(args, np.float64())
    return function(path, (), *(np.asarray(arg, np.float64) for arg in args))


# Calls with the same type of result that are safe on invented arguments. Each takes the function.
SAFE_FORMS: dict[str, Callable[..., Any]] = {
    "lu_solve": _without_pivots,
    "partial_derivative": _of_no_distribution,
    "logm": _of_a_corner,
    "sosfilt": _as_sections,
    "sosfiltfilt": _as_sections,
    "fractional_matrix_power": _of_a_corner,
}

"""A call of each public array function that has no decomposition: primitives and host calls."""

from numpy_calls import lines

OTHER = lines("""
np.array([x, 1]), np.asarray(v), np.asanyarray(v), np.empty(0), np.empty_like(empty), np.ndim(m)
np.argmax(v), np.argmin(v), np.nonzero(v), np.diagonal(m), np.transpose(m), np.permute_dims(m)
np.broadcast_to(v, (2, 7)), np.broadcast_shapes(m.shape, (1,)), np.concat([v, w])
np.can_cast(v.dtype, int), np.issubdtype(v.dtype, np.floating), np.isdtype(v.dtype, "numeric")
np.result_type(v, x) == float, np.promote_types(v.dtype, int) == float, np.common_type(v) is float
np.min_scalar_type(k) == int, np.iscomplexobj(v), np.isrealobj(v), np.isscalar(x), np.iterable(v)
np.isfortran(f), np.shares_memory(v, w), np.may_share_memory(v, w)
np.unique_values(i), np.lexsort((v, w)), np.partition(v, k), np.argpartition(v, k)
np.packbits(mask), np.unpackbits(i.astype(np.uint8))
np.poly(v), np.polymul(v, w), np.polydiv(long, v)
np.polyfit(v, w, 2)
np.geomspace(x, 9, 4), np.i0(v), np.kaiser(5, x), np.row_stack([v, w])
np.frombuffer(v), np.from_dlpack(v), np.asmatrix(m), np.bmat([[m, f]])
np.linalg.eigh(four), np.linalg.eigvalsh(four)
np.linalg.pinv(m), np.linalg.slogdet(four), np.linalg.svd(m), np.linalg.svdvals(m), np.linalg.qr(m)
np.linalg.lstsq(seven, v), np.linalg.cond(four), np.linalg.matrix_rank(m)
np.matmul(points, three)
m.astype(int), m.copy(), m.view(np.int64), m.byteswap(), m.dtype == int, m.flat[k], m.imag, m.real
m.itemsize, m.ndim, m.shape, m.size, m.strides, m.flags.c_contiguous
""")

NOT_ABOUT_ARRAYS = """
array2string array_repr array_str base_repr binary_repr busday_count busday_offset
datetime_as_string datetime_data einsum_path format_float_positional format_float_scientific
fromfile frompyfunc fromregex fromstring genfromtxt get_include get_printoptions getbufsize geterr
geterrcall info is_busday isnat load loadtxt mintypecode nested_iters printoptions save savetxt
savez savez_compressed set_printoptions setbufsize seterr seterrcall show_config show_runtime test
typename
""".split()
"""Files, text, dates, settings and helpers that return neither an array nor a number."""

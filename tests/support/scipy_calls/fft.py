"""Calls into `scipy.fft` and `scipy.fftpack`."""

from scipy import fft, fftpack

from numpy_calls import lines


def in_place(transform, a):
    work = a.copy()
    return transform(work, overwrite_x=True) + 0, work


SMOOTH = lines("""
fft.fft(v)
fft.fft(m + 1j * f, 4, 0, 'ortho')
fft.ifft(v + 1j * w, n=9, norm='forward', workers=-1)
fft.rfft(long)
fft.rfft([x, s, 1.0], 8)
fft.irfft(v + 1j * w)
fft.irfft(m, 7, axis=0)
fft.hfft(v + 1j * w)
fft.ihfft(v)
fft.fft2(m)
fft.ifft2(t + 1j, (4, -1), (0, 2))
fft.rfft2(m, norm='ortho')
fft.irfft2(m + 1j * f, s=(5, 11))
fft.fftn(t, (4, 4))
fft.ifftn(t, axes=1)
fft.rfftn(t)
fft.irfftn(t + 1j)
fft.hfft2(m + 1j * f), fft.ihfft2(m)
fft.hfftn(m + 1j * f), fft.ihfftn(m)
fft.fftshift(m), fft.ifftshift(v, 0)
fft.fftfreq(7, x), fft.rfftfreq(len(v), d=x)
fft.rfft(v, fft.next_fast_len(2 * len(v) - 1, True))
in_place(fft.fft, v + 1j * w), in_place(fft.rfft, v), in_place(fft.ifft2, m + 1j)
fft.dct(v), fft.dct(v, 1), fft.dct(v, 3), fft.dct(v, 4)
fft.idct(v), fft.idct(v, 1), fft.idct(v, 3), fft.idct(v, 4)
fft.dst(v), fft.dst(v, 1), fft.dst(v, 3), fft.dst(v, 4)
fft.idst(v), fft.idst(v, 1), fft.idst(v, 3), fft.idst(v, 4)
fft.dct(m, axis=0, norm='ortho'), fft.dst(m, 3, norm='ortho'), fft.idct(m, 1, 9, norm='ortho')
fft.dct(v, norm='ortho', orthogonalize=False), fft.idst(v, n=4, orthogonalize=True)
fft.dct(v + 1j * w, k, norm='forward')
fft.dctn(m, norm='ortho'), fft.idctn(t, axes=(0, 2))
fft.dstn(m, type=1), fft.idstn(m, 1, (4, 7))
in_place(fft.dct, v)
fft.fht(long, 0.2, 0.5), fft.ifht(m, 0.2, mu=1, offset=fft.fhtoffset(0.2, 1))
fftpack.fft(v), fftpack.ifft(m, 4, 0)
fftpack.fft2(m), fftpack.ifft2(m, (4, 4))
fftpack.fftn(t), fftpack.ifftn(t, axes=(0, 1))
fftpack.rfft(v), fftpack.rfft(m, 4, 0)
fftpack.irfft(v), fftpack.irfft(long), fftpack.irfft(m, 8, 0), fftpack.irfft(long, 6)
fftpack.dct(v), fftpack.idct(v), fftpack.dst(v, 1), fftpack.idst(v, norm='ortho')
fftpack.dctn(m), fftpack.idctn(m), fftpack.dstn(m, 3), fftpack.idstn(m, 1)
fftpack.diff(v), fftpack.diff(long, 2, period=9 + x), fftpack.diff(long + 1j, -1)
fftpack.hilbert(long), fftpack.ihilbert(v)
""")

VALUES = lines("""
fft.fft(i), fft.rfft(mask), fft.dct(counts)
fft.fft(v.astype(np.float32)), fft.irfft(v.astype(np.float16))
fft.fft(v, k - 2)
fft.fft2(m, (3, k - 2))
""")

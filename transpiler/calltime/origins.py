"""Whose code it is: the user's, the standard library's, or that of an installed package."""

import os
from types import CodeType

HEAP_TYPE = 1 << 9  # The flag of a class that is written in Python.
# Packages for plots, tables, files and progress bars. Their code is never recorded.
_FOREIGN = set(
    """matplotlib mpl_toolkits pylab seaborn plotly bokeh altair pyvista vtk PIL imageio cv2 pygame
    pandas polars xarray pyarrow h5py netCDF4 zarr tables openpyxl yaml requests
    tqdm rich click IPython ipywidgets wandb mlflow loguru
    sympy sklearn statsmodels torch jax tensorflow numba dask distributed joblib""".split()
)
_STANDARD = (os.path.dirname(os.__file__), "<frozen ")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def is_foreign(module: object) -> bool:
    """Whether a module, given by its name, is known to hold no numerical code for us."""
    return str(module).partition(".")[0] in _FOREIGN


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and not any(name in file for name in _PACKAGE_FOLDERS)


def is_installed(file: str) -> bool:
    return file.startswith(_STANDARD) or any(n in file for n in _PACKAGE_FOLDERS)


def is_generated(code: CodeType) -> bool:
    """Such as the `__init__` of a dataclass, whose file's name `cloudpickle` may have replaced."""
    return code.co_filename == "<string>" or code.co_qualname.startswith("__create_fn__.")

"""SciPy's sparse matrices, as scikit-learn's encoders give them."""

from __future__ import annotations

from .. import api

api.leaves_arguments_alone("scipy")
matrices = api.Library("scipy", holds_data=True).objects("spmatrix sparray")
matrices.calls("toarray astype")
matrices.reads("shape")

import pytest

import jaxenv


def every_id(but_first=None):
    """Return the registered ids as parameters that only `make test-all` runs, except for one."""
    return [
        pytest.param(id, marks=() if id == but_first else pytest.mark.exhaustive)
        for id in jaxenv.registered()
    ]

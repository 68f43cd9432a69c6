"""recore-upgrade-ccpi, which makes an installed CCPi Regularisation Toolkit run on recore.

`make install` installs this package without the rest, and it runs in CCPi's own environment. So it
imports only the standard library, and keeps to that of Python 3.7.
"""

from ._command import main

__all__ = ["main"]

"""Finding the `chatalog` program."""

import os
import shutil
from importlib import metadata
from pathlib import Path

from .errors import ProcessError


def find_binary() -> str:
    """The program that `CHATALOG_BINARY` names, else the wheel's, else the one on the `PATH`."""
    found = os.environ.get("CHATALOG_BINARY") or _shipped() or shutil.which("chatalog")
    if not found:
        raise ProcessError("the chatalog program is not on the PATH; set CHATALOG_BINARY")
    return found


def _shipped() -> str | None:
    # An installer puts the program among its scripts, which need not be on the PATH.
    try:
        files = metadata.files("chatalog") or []
    except metadata.PackageNotFoundError:
        return None
    paths = (Path(it.locate()) for it in files if it.name in ("chatalog", "chatalog.exe"))
    return next((str(it.resolve()) for it in paths if it.is_file()), None)
